// Package scenarios pins what the commands print. A scenario is an input and some commands. Its
// file in testdata/expected holds their output, which is what they printed when the file was last
// written and so is not proven right: the tests show only that an answer has changed.
//
//	make scenarios                 # compare
//	make scenarios REWRITE=true    # accept a change, then read it with git diff
//
// Long output is kept as its totals and a digest. To see how it changed, save all of it from two
// binaries and compare the directories:
//
//	DOVETAIL_BINARY=/path/to/old go test ./test/scenarios -save /tmp/old
//	go test ./test/scenarios -save /tmp/new
package scenarios
