package v1

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationUnreadable is never stored. It marks, in memory, a custom resource that was read without
// some malformed fields, and names them.
const AnnotationUnreadable = "dovetail.sh/unreadable"

// Unreadable names the fields that an object was read without, or returns nil. The manager's clients
// drop what does not fit a custom resource's Go type, so that one object cannot fail a whole list.
// Nothing may be launched, changed or removed on the strength of what is left.
func Unreadable(object metav1.Object) error {
	if why := object.GetAnnotations()[AnnotationUnreadable]; why != "" {
		return errors.New(why)
	}
	return nil
}
