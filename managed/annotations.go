package managed

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
)

// A person steers an object with these. A condition that calls for one gives
// the kubectl command.
const (
	// AnnotationPaused, when "true", stops all work on the object, its deletion
	// included.
	AnnotationPaused = "settle.dev/paused"
	// AnnotationResolve says what became of an unconfirmed create:
	// "INTENT=absent" or "INTENT=created:ID". "INTENT=stopped" says that the replica
	// whose change keeps the object busy has ended.
	AnnotationResolve = "settle.dev/resolve"
	// AnnotationTakeOver, set to the object's own UID, gives it the records that
	// another object left under its name, and that one's connection Secret. A time in
	// RFC 3339 does the same if the object was made by then, so that one command serves
	// all that a restore has brought back. See [ForeignRecordError].
	AnnotationTakeOver = "settle.dev/take-over"
	// AnnotationForget lists, with commas between, the keys of resources whose
	// records are lost for good. It is removed once used. See [LostRecordError].
	AnnotationForget = "settle.dev/forget"
)

func annotation(obj metav1.Object, name string) string {
	return strings.TrimSpace(obj.GetAnnotations()[name])
}

// checkPaused returns an error unless it is certain that no pause is meant.
func checkPaused(obj metav1.Object) error {
	text := annotation(obj, AnnotationPaused)
	switch paused, err := strconv.ParseBool(text); {
	case paused:
		return errPaused
	case err != nil && text != "":
		return errs.Invalidf("the annotation %s is %q, and must be true or false", AnnotationPaused, text)
	}
	return nil
}

// parseResolution returns the option that [AnnotationResolve] stands for.
func parseResolution(obj metav1.Object) (settle.WorkspaceOption, error) {
	text := annotation(obj, AnnotationResolve)
	if text == "" {
		return settle.WithResolution(), nil
	}
	intent, answer, _ := strings.Cut(text, "=")
	word, id, _ := strings.Cut(answer, ":")
	intent, id = strings.ToUpper(strings.TrimSpace(intent)), strings.TrimSpace(id)
	switch word = strings.ToLower(strings.TrimSpace(word)); {
	case word == "absent" && id == "", word == "created" && id != "":
		return settle.WithResolution(settle.Resolution{Intent: intent, Created: id != "", ID: id}), nil
	case word == "stopped" && id == "":
		return settle.WithStoppedWriter(intent), nil
	}
	return nil, errs.Invalidf("the annotation %s is %q, and must be INTENT=absent, INTENT=created:ID or INTENT=stopped", AnnotationResolve, text)
}

// takesOver reads [AnnotationTakeOver]. Neither of its values holds for a later object
// that is made from the same manifest or backup.
func takesOver(obj metav1.Object) bool {
	text := annotation(obj, AnnotationTakeOver)
	if madeBy, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return !obj.GetCreationTimestamp().After(madeBy)
	}
	return text == string(obj.GetUID())
}

// listed reads an annotation that is a list. It returns nil only if that is not set.
func listed(obj metav1.Object, name string) []string {
	text := annotation(obj, name)
	if text == "" {
		return nil
	}
	items := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, strings.ReplaceAll(item, "%2C", ","))
		}
	}
	return items
}

// joinListed returns the value of an annotation that lists items.
func joinListed(items []string) string {
	escaped := make([]string, len(items))
	for i, item := range items {
		escaped[i] = strings.ReplaceAll(item, ",", "%2C")
	}
	return strings.Join(escaped, ",")
}

// setListed makes an annotation list items, or removes it if there are none.
func setListed(obj metav1.Object, name string, items []string) {
	if len(items) == 0 {
		delete(obj.GetAnnotations(), name)
	} else if !slices.Equal(items, listed(obj, name)) {
		obj.SetAnnotations(withEntry(obj.GetAnnotations(), name, joinListed(items)))
	}
}

// withEntry sets one of an object's labels or annotations, of which there may be none.
func withEntry(entries map[string]string, name, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[name] = value
	return entries
}
