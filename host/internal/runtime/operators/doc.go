// Package operators holds only tests. They run the standard actors through the real engine,
// with random batches, parallelism, restarts and crashes, and hold each to a brute-force model.
package operators
