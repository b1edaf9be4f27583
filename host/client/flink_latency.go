package client

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Flink collects metrics only when it is asked, at most every flinkRefreshInterval by default, and meanwhile
	// answers with the last ones, however old. flinkRefreshTime is how long it is given to collect them.
	flinkRefreshInterval = 10 * time.Second
	flinkRefreshTime     = time.Second
	// flinkMetricsPerCall keeps a request's line under Flink's limit of 4096 bytes.
	flinkMetricsPerCall = 16
)

type flinkMetric struct{ ID, Value string }

// Latency returns how long Flink's latency markers have taken from the job's sources to the operator's input. That
// includes waiting in front of the operator, but not its own work, which Flink does not time.
//
// Flink keeps whole milliseconds, for each source and instance. Avg is the mean of their means. If it has no
// marker to go by, that is an error and never zero.
func (f *Flink) Latency(ctx context.Context, operator string, of LatencyType) (time.Duration, error) {
	statistic, ok := map[LatencyType]string{Min: "min", Avg: "mean", Max: "max"}[of]
	if !ok {
		return 0, refusal(http.StatusBadRequest, "type is %.40q; choose from min, max, avg", of)
	}
	o, err := f.find(ctx, operator)
	if err != nil {
		return 0, err
	}
	millis, err := f.markerLatencies(ctx, o, statistic)
	switch {
	case err != nil:
		return 0, err
	case len(millis) == 0:
		return 0, fmt.Errorf("no latency marker has reached %q; a source gets none, and other operators only in a job "+
			"that was submitted with -Dmetrics.latency.interval=1s or the like, some 10 s after it starts", operator)
	case slices.Min(millis) < 0:
		return 0, fmt.Errorf("markers reach %q before they are sent; synchronise the clocks of Flink's machines",
			operator)
	}
	var result float64
	switch of {
	case Min:
		result = slices.Min(millis)
	case Max:
		result = slices.Max(millis)
	case Avg:
		for _, mean := range millis {
			result += mean / float64(len(millis))
		}
	}
	return time.Duration(math.Round(result * float64(time.Millisecond))), nil
}

// markerLatencies returns one statistic of each of the operator's histograms.
func (f *Flink) markerLatencies(ctx context.Context, o flinkOperator, statistic string) (millis []float64, _ error) {
	path := o.job.path() + "/vertices/" + url.PathEscape(o.ID) + "/metrics"
	if err := f.refreshMetrics(ctx, path); err != nil {
		return nil, err
	}
	listed, err := call[[]flinkMetric](ctx, f.rest, get(path))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, m := range listed {
		// An ID is like 0.latency.source_id.S.operator_id.O.operator_subtask_index.0.latency_mean. A chain has the ID
		// of its first operator, and instances that a rescale has removed may still be listed.
		_, rest, _ := strings.Cut(m.ID, ".operator_id."+o.ID+".operator_subtask_index.")
		index, wanted := strings.CutSuffix(rest, ".latency_"+statistic)
		if instance, err := strconv.Atoi(index); wanted && err == nil && instance < o.Parallelism {
			ids = append(ids, m.ID)
		}
	}
	for some := range slices.Chunk(ids, flinkMetricsPerCall) {
		metrics, err := call[[]flinkMetric](ctx, f.rest, get(path+"?get="+url.QueryEscape(strings.Join(some, ","))))
		if err != nil {
			return nil, err
		}
		for _, m := range metrics {
			value, err := strconv.ParseFloat(m.Value, 64)
			if err != nil {
				return nil, fmt.Errorf("%s gives %.40q as a latency", f.rest.url, m.Value)
			}
			if !math.IsNaN(value) { // An empty histogram has no mean.
				millis = append(millis, value)
			}
		}
	}
	return millis, nil
}

// refreshMetrics has Flink collect the whole cluster's metrics, unless it has done so lately.
func (f *Flink) refreshMetrics(ctx context.Context, path string) error {
	f.refreshing.Lock()
	defer f.refreshing.Unlock()
	if time.Since(f.refreshed) < flinkRefreshInterval {
		return nil
	}
	if _, err := call[[]flinkMetric](ctx, f.rest, get(path)); err != nil {
		return err
	}
	if err := sleep(ctx, flinkRefreshTime); err != nil {
		return err
	}
	f.refreshed = time.Now()
	return nil
}
