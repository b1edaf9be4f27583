// Package operators holds only tests. They run the standard actors through the real engine, with random batches,
// parallelism, restarts and crashes, and compare each with a brute-force model.
package operators
