package mailclient

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

const pageSize = 100

// Get returns a message with today's status and its deliveries. Like the other
// calls that read, it needs a key with the read scope.
func (c *Client) Get(ctx context.Context, id string) (*Record, error) {
	a, err := c.get(ctx, messagePath(id))
	if err != nil {
		return nil, err
	}
	record := new(Record)
	if err := a.decode(record); err != nil {
		return nil, err
	}
	return record, nil
}

// A Filter narrows [Client.List]. The zero value lists everything.
type Filter struct {
	Status Status
	Query  string // the starts of words in the subject and the addresses
}

// List yields the app's messages, newest first, fetching pages as the loop
// needs them. An error ends it.
func (c *Client) List(ctx context.Context, f Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		query := url.Values{"limit": {strconv.Itoa(pageSize)}}
		if f.Status != "" {
			query.Set("status", string(f.Status))
		}
		if f.Query != "" {
			query.Set("q", f.Query)
		}
		for {
			var page struct {
				Messages []Summary `json:"messages"`
				Next     string    `json:"next"`
			}
			a, err := c.get(ctx, encodeQuery(query))
			if err == nil {
				err = a.decode(&page)
			}
			if err != nil {
				yield(Summary{}, err)
				return
			}
			for _, summary := range page.Messages {
				if !yield(summary, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("before", page.Next)
		}
	}
}

// Raw returns a message's bytes as the server received them.
func (c *Client) Raw(ctx context.Context, id string) ([]byte, error) {
	return c.download(ctx, messagePath(id)+"/raw")
}

// Attachment returns the decoded bytes of an attachment. The first has index 0.
func (c *Client) Attachment(ctx context.Context, id string, index int) ([]byte, error) {
	return c.download(ctx, fmt.Sprintf("%s/attachments/%d", messagePath(id), index))
}

// Retry makes a message's failed, unknown and waiting deliveries due now. It
// needs a key with the admin scope.
func (c *Client) Retry(ctx context.Context, id string) error {
	r := &request{method: http.MethodPost, path: messagePath(id) + "/retry", want: http.StatusAccepted}
	_, err := c.retry(ctx, r, c.attempt)
	return err
}

// Delete erases a message and cancels its waiting deliveries. It needs a key
// with the admin scope.
func (c *Client) Delete(ctx context.Context, id string) error {
	r := &request{method: http.MethodDelete, path: messagePath(id), want: http.StatusNoContent}
	attempts := 0
	_, err := c.retry(ctx, r, func(ctx context.Context, r *request) (*answer, error) {
		attempts++
		return c.attempt(ctx, r)
	})
	if p, ok := errors.AsType[*Problem](err); ok && p.Code == CodeNotFound && attempts > 1 {
		return nil // an earlier attempt did it, and its answer was lost
	}
	return err
}

func messagePath(id string) string { return "/" + url.PathEscape(id) }

func (c *Client) get(ctx context.Context, path string) (*answer, error) {
	return c.retry(ctx, &request{method: http.MethodGet, path: path, want: http.StatusOK}, c.attempt)
}

func (c *Client) download(ctx context.Context, path string) ([]byte, error) {
	a, err := c.get(ctx, path)
	if err != nil {
		return nil, err
	}
	return a.body, nil
}
