// Package conformance holds the tests that run the same cases against every SDK.
// The actors under test are in sdk/conformance and in the SDKs' examples.
package conformance
