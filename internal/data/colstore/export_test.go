package colstore

// FreeCells is how many cells a chunk may have without padding.
var FreeCells = &free.cells
