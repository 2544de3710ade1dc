package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// story is a cluster's life, as the files in test/bench/stories have it. The simulator reads them
// with code of its own, so that a fault in either shows as a disagreement.
type story struct {
	Name                                    string
	Seconds, TailSeconds, BootSpreadSeconds float64
	Initial                                 []*unstructured.Unstructured
	// Events are sorted by time.
	Events []event
}

type event struct {
	// At is in seconds from the start.
	At float64
	Op operation
	// Objects are those to create.
	Objects []*unstructured.Unstructured
	// Deployment names the one to scale to Replicas, or to roll to Revision.
	Deployment string
	Replicas   *int64
	Revision   json.Number
}

type operation string

const (
	opCreate operation = "create"
	opScale  operation = "scale"
	opRoll   operation = "roll"
)

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

func (s *story) length() time.Duration { return seconds(s.Seconds + s.TailSeconds) }

func readStory(path string) (*story, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	var s story
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	if s.Seconds <= 0 || s.TailSeconds < 0 || s.BootSpreadSeconds < 0 {
		return nil, errors.New("it needs seconds above 0, and no negative tailSeconds or bootSpreadSeconds")
	}
	if slices.Contains(s.Initial, nil) || len(ofKind(s.Initial, "NodePool")) == 0 || len(ofKind(s.Initial, "EC2NodeClass")) == 0 {
		return nil, errors.New("initial must list objects, among them an EC2NodeClass and a NodePool")
	}
	slices.SortStableFunc(s.Events, func(a, b event) int { return cmp.Compare(a.At, b.At) })
	if last := lo.LastOrEmpty(s.Events); last.At > s.Seconds {
		return nil, fmt.Errorf("an event at %g s comes after the story's %g s", last.At, s.Seconds)
	}
	// A faulty event is better found now than an hour into the run.
	if _, err := s.wantedAt(s.length()); err != nil {
		return nil, err
	}
	return &s, nil
}

// wantedAt returns copies of the objects that exist at a time, with the replicas then wanted.
func (s *story) wantedAt(elapsed time.Duration) ([]*unstructured.Unstructured, error) {
	objects := copies(s.Initial)
	for _, e := range s.Events {
		if seconds(e.At) > elapsed {
			break
		}
		var err error
		if objects, err = e.applyTo(objects); err != nil {
			return nil, fmt.Errorf("the event at %g s: %w", e.At, err)
		}
	}
	return objects, nil
}

func (e event) applyTo(objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	deployment := e.target(objects)
	switch {
	case e.Op == opCreate && len(e.Objects) > 0 && !slices.Contains(e.Objects, nil):
		return append(objects, copies(e.Objects)...), nil
	case e.Op == opScale && deployment != nil && e.Replicas != nil && *e.Replicas >= 0:
		return objects, unstructured.SetNestedField(deployment.Object, *e.Replicas, "spec", "replicas")
	case e.Op == opRoll && deployment != nil && e.Revision != "":
		return objects, nil
	}
	return nil, errors.New("it must create objects, scale a Deployment that exists to replicas, or roll one to a revision")
}

// target returns the event's Deployment from among the objects, or nil.
func (e event) target(objects []*unstructured.Unstructured) *unstructured.Unstructured {
	return lo.FindOrElse(ofKind(objects, "Deployment"), nil, func(o *unstructured.Unstructured) bool { return o.GetName() == e.Deployment })
}

func copies(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	return lo.Map(objects, func(o *unstructured.Unstructured, _ int) *unstructured.Unstructured { return o.DeepCopy() })
}
