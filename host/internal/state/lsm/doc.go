// Package lsm is an ordered map on a disk: a log-structured merge tree, made for flash memory and a small heap.
//
// A commit is one append to a log and one sync. The log's changes are also held in memory, until there are
// enough to be written as sorted tables. Tables never change, and the newest are merged when they pile up.
// A manifest lists the tables, and says where in the log the commits that they lack begin.
//
// Every byte that is read has a checksum. A single flipped bit is corrected, and anything worse is a DamageError,
// after which Salvage keeps the rest. docs/internals/store.md has the format and the reasons for it.
package lsm
