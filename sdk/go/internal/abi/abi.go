// Package abi has the numbers of sdk/abi.md that both an actor and its test harness need.
package abi

// The effects in a reply.
const (
	EffectRecordCause = 1 + iota
	EffectTimerCause
	EffectEmit
	EffectReject
	EffectSetValue
	EffectSetTimers
	EffectCount
)

// The flags of an emit.
const (
	EmitKey = 1 << iota
	EmitTime
	EmitMetadata
	EmitTombstone
	EmitMerge
)

// What the parse import reads text as.
const (
	ParseNumber = iota
	ParseDuration
	ParseTime
	ParseJSON
	CheckJSON
)

// KindEnd closes a list or a table. The other kinds are those of actor.Kind.
const KindEnd = 11

// FlagEnding marks a batch in which every timer fires.
const FlagEnding = 1

// FlagInputEnd marks a batch whose header is followed by the time of the ended input's latest record.
const FlagInputEnd = 2

// FlagResumed marks a batch that has, 8 bytes after its header, the wall clock at the end of the last outage.
const FlagResumed = 4

// FlagIdle marks such a batch if event time has moved with a silence, and not with records.
const FlagIdle = 8

// FlagPartial marks a batch whose one key starts with no state, and which ends where a timer comes due.
const FlagPartial = 16

// FlagMerge marks a batch whose later keys are partial states, to be merged into the first.
const FlagMerge = 32
