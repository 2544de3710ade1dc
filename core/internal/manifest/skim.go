package manifest

import (
	"strings"

	jsoniter "github.com/json-iterator/go"
)

// unread is a tree of field names, whose leaves are nil. Its root is keyed by kind. Most of a
// cluster's dump is in such fields, and cutting them out costs far less than decoding them.
type unread map[string]unread

func newUnread(paths []string) unread {
	root := unread{}
	for _, path := range paths {
		at, names := root, strings.Split(path, ".")
		for _, name := range names[:len(names)-1] {
			if at[name] == nil {
				at[name] = unread{}
			}
			at = at[name]
		}
		at[names[len(names)-1]] = nil
	}
	return root
}

// skim returns a List's item without the unread fields. YAML must be parsed whole, so it gains nothing.
func (u unread) skim(doc document) document {
	if doc.isJSON && len(u) > 0 {
		doc.text = u.cutJSON(doc.text)
	}
	return doc
}

func (u unread) cutJSON(text []byte) []byte {
	fields := u[jsoniter.Get(text, "kind").ToString()]
	if fields == nil {
		return text
	}
	in, out := jsoniter.ParseBytes(jsoniter.ConfigDefault, text), jsoniter.NewStream(jsoniter.ConfigDefault, nil, len(text)/2)
	if fields.copyJSON(in, out); in.Error != nil {
		return text
	}
	return out.Buffer()
}

func (u unread) copyJSON(in *jsoniter.Iterator, out *jsoniter.Stream) {
	comma := ""
	switch next := in.WhatIsNext(); {
	case u != nil && next == jsoniter.ObjectValue:
		out.WriteObjectStart()
		in.ReadObjectCB(func(in *jsoniter.Iterator, key string) bool {
			if within, named := u[key]; named && within == nil {
				in.Skip()
			} else {
				out.WriteRaw(comma)
				out.WriteObjectField(key)
				within.copyJSON(in, out)
				comma = ","
			}
			return in.Error == nil
		})
		out.WriteObjectEnd()
	case u != nil && next == jsoniter.ArrayValue:
		out.WriteArrayStart()
		in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
			out.WriteRaw(comma)
			u.copyJSON(in, out)
			comma = ","
			return in.Error == nil
		})
		out.WriteArrayEnd()
	default:
		out.SetBuffer(in.SkipAndAppendBytes(out.Buffer()))
	}
}
