package feature

import "encoding/binary"

// SplitKey returns the key of each of a term's parts.
func (t *Term) SplitKey(key []byte) [][]byte {
	keys := make([][]byte, len(t.Parts))
	for i := range keys {
		keys[i] = key
		if size, used := binary.Uvarint(key); i < len(keys)-1 && used > 0 && size <= uint64(len(key)-used) {
			keys[i], key = key[used:used+int(size)], key[used+int(size):]
		}
	}
	return keys
}
