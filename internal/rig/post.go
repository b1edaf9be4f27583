package rig

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// Post sends each body in turn as a device would: again and again, until the server takes it or finds it too large.
func Post(ctx context.Context, url string, bodies []string) error {
	client := http.Client{Transport: &http.Transport{ExpectContinueTimeout: Patience}}
	defer client.CloseIdleConnections()
	for len(bodies) > 0 && ctx.Err() == nil {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(bodies[0]))
		if err != nil {
			return err
		}
		if len(bodies[0]) > 1<<10 { // A refusal then comes ahead of the body, and is not lost in a reset.
			request.Header.Set("Expect", "100-continue")
		}
		if response, err := client.Do(request); err == nil {
			response.Body.Close()
			if status := response.StatusCode; status == http.StatusOK || status == http.StatusRequestEntityTooLarge {
				bodies = bodies[1:]
				continue
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	return ctx.Err()
}
