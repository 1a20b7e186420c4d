package kernel

// LookUp fills dst with the entries of a table, and reports whether that had every id. dst may be the ids themselves.
func LookUp[T any, ID uint8 | uint16 | uint32](dst []T, ids []ID, table []T) bool {
	ids = ids[:len(dst)]
	// Four loads go before the stores, since a load may wait for an earlier store.
	for ; len(ids) >= 4 && len(dst) >= 4; ids, dst = ids[4:], dst[4:] {
		a, b, c, d, n := uint(ids[0]), uint(ids[1]), uint(ids[2]), uint(ids[3]), uint(len(table))
		if a >= n || b >= n || c >= n || d >= n {
			return false
		}
		dst[0], dst[1], dst[2], dst[3] = table[a], table[b], table[c], table[d]
	}
	for i, id := range ids {
		if uint(id) >= uint(len(table)) {
			return false
		}
		dst[i] = table[id]
	}
	return true
}
