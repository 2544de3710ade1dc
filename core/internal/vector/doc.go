// Package vector does arithmetic on amounts of resources that are held as slices, which is much
// faster than maps. All the vectors of one call must have the same [Dimensions].
package vector
