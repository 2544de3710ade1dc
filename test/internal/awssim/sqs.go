package awssim

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/samber/lo"
)

// QueueName is the account's one SQS queue, to which EC2's and AWS Health's events are sent.
const QueueName = "interruptions"

const retention = 5 * time.Minute

type message struct {
	id, body, handle string
	sent, visible    time.Time
}

type receipt struct {
	ID     string `json:"MessageId"`
	Handle string `json:"ReceiptHandle"`
	Body   string
	MD5    string `json:"MD5OfBody"`
}

type receipts struct{ Messages []receipt }

// Send puts a message of any content on the queue.
func (s *Simulator) Send(body string) { s.change(func() { s.enqueue(body) }) }

// Queued counts the messages that have not been deleted.
func (s *Simulator) Queued() (n int) {
	s.change(func() { n = len(s.messages) })
	return n
}

func (s *Simulator) enqueue(body string) {
	s.messages = slices.DeleteFunc(s.messages, func(m *message) bool { return time.Since(m.sent) > retention })
	// A standard queue keeps no order.
	s.messages = slices.Insert(s.messages, s.disorder.IntN(len(s.messages)+1), &message{id: s.newID("message"), body: body, sent: time.Now()})
	close(s.arrival)
	s.arrival = make(chan struct{})
}

// announce sends one of EC2's events as EventBridge would.
func (s *Simulator) announce(detailType string, detail map[string]string) {
	s.enqueue(string(lo.Must(json.Marshal(struct {
		Version string            `json:"version"`
		Source  string            `json:"source"`
		Type    string            `json:"detail-type"`
		Account string            `json:"account"`
		Region  string            `json:"region"`
		Time    string            `json:"time"`
		Detail  map[string]string `json:"detail"`
	}{"0", "aws.ec2", detailType, account, Region, time.Now().UTC().Format(time.RFC3339), detail}))))
}

func checkQueue(name string) error {
	return lo.Ternary(name == QueueName, nil, fail("QueueDoesNotExist", "The specified queue does not exist."))
}

func (*Simulator) getQueueURL(p params) (reply, error) {
	return map[string]string{"QueueUrl": "http://127.0.0.1/" + account + "/" + QueueName}, checkQueue(p.get("QueueName"))
}

func (s *Simulator) receiveMessage(p params) (reply, error) {
	if err := checkQueue(path.Base(p.get("QueueUrl"))); err != nil {
		return nil, err
	}
	most := max(p.number("MaxNumberOfMessages"), 1)
	if most > 10 || p.number("WaitTimeSeconds") > 20 {
		return nil, fail("InvalidParameterValue", "A call receives up to 10 messages, and waits up to 20 seconds.")
	}
	var got receipts
	for _, m := range s.messages {
		if len(got.Messages) < most && time.Now().After(m.visible) {
			m.handle, m.visible = s.newID("receipt"), time.Now().Add(time.Duration(lo.CoalesceOrEmpty(p.number("VisibilityTimeout"), 30))*time.Second)
			got.Messages = append(got.Messages, receipt{m.id, m.handle, m.body, fmt.Sprintf("%x", md5.Sum([]byte(m.body)))})
		}
	}
	return got, nil
}

// longPoll receives again until there is a message or the wait is over.
func (s *Simulator) longPoll(ctx context.Context, p params) reply {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.number("WaitTimeSeconds"))*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		var got reply
		var arrival chan struct{}
		s.change(func() { got, arrival = lo.Must(s.receiveMessage(p)), s.arrival })
		if !isEmptyReceipt(got) {
			return got
		}
		select {
		case <-arrival:
		case <-time.After(time.Second): // for hidden messages that return
		case <-ctx.Done():
		}
	}
	return receipts{}
}

func isEmptyReceipt(result reply) bool {
	got, ok := result.(receipts)
	return ok && len(got.Messages) == 0
}

// deleteMessage succeeds, and does nothing, with any handle but a message's latest.
func (s *Simulator) deleteMessage(p params) (reply, error) {
	s.messages = slices.DeleteFunc(s.messages, func(m *message) bool { return m.handle != "" && m.handle == p.get("ReceiptHandle") })
	return struct{}{}, checkQueue(path.Base(p.get("QueueUrl")))
}
