package model

import "maps"

// table is a map that snapshots share. The first write after a snapshot copies it.
type table[K comparable, V any] struct {
	rows   map[K]V
	shared bool
}

func sharedTable[K comparable, V any](rows map[K]V) table[K, V] {
	return table[K, V]{rows: rows, shared: true}
}

// put stores the value, or deletes the row if it is not present.
func (t *table[K, V]) put(key K, value V, present bool) {
	if t.shared || t.rows == nil {
		rows := make(map[K]V, len(t.rows))
		maps.Copy(rows, t.rows)
		t.rows, t.shared = rows, false
	}
	if present {
		t.rows[key] = value
	} else {
		delete(t.rows, key)
	}
}

func (t *table[K, V]) share() map[K]V {
	t.shared = true
	return t.rows
}
