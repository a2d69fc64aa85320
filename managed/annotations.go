package managed

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/settle/settle"
)

// A person steers an object with these. A condition that calls for one gives
// the kubectl command.
const (
	// AnnotationPaused, when "true", stops all work on the object, its deletion
	// included.
	AnnotationPaused = "settle.dev/paused"
	// AnnotationResolve says what became of an unconfirmed create:
	// "INTENT=absent" or "INTENT=created:ID".
	AnnotationResolve = "settle.dev/resolve"
	// AnnotationTakeOver, set to the object's own UID, gives it the records that
	// another object left under its name. See [ForeignRecordError].
	AnnotationTakeOver = "settle.dev/take-over"
	// AnnotationForget lists, with commas between, the keys of resources whose
	// records are lost for good. It is removed once used. See [LostRecordError].
	AnnotationForget = "settle.dev/forget"
)

func (p *Pass[T]) annotation(name string) string {
	return strings.TrimSpace(p.obj.GetAnnotations()[name])
}

// checkPaused returns an error unless it is certain that no pause is meant.
func (p *Pass[T]) checkPaused() error {
	text := p.annotation(AnnotationPaused)
	switch paused, err := strconv.ParseBool(text); {
	case paused:
		return errPaused
	case err != nil && text != "":
		return invalid("the annotation %s is %q, and must be true or false", AnnotationPaused, text)
	}
	return nil
}

func (p *Pass[T]) resolutions() ([]settle.Resolution, error) {
	text := p.annotation(AnnotationResolve)
	if text == "" {
		return nil, nil
	}
	intent, answer, _ := strings.Cut(text, "=")
	verdict, id, _ := strings.Cut(answer, ":")
	intent, id = strings.TrimSpace(intent), strings.TrimSpace(id)
	switch verdict = strings.ToLower(strings.TrimSpace(verdict)); {
	case verdict == "absent" && id == "", verdict == "created" && id != "":
		return []settle.Resolution{{Intent: strings.ToUpper(intent), Created: id != "", ID: id}}, nil
	}
	return nil, invalid("the annotation %s is %q, and must be INTENT=absent or INTENT=created:ID", AnnotationResolve, text)
}

// annotateCommand returns the command that sets an annotation on the object.
func (p *Pass[T]) annotateCommand(name, value string) string {
	command := fmt.Sprintf("kubectl annotate --overwrite %s/%s", strings.ToLower(p.r.gvk.GroupKind().String()), p.obj.GetName())
	if namespace := p.obj.GetNamespace(); namespace != "" {
		command += " -n " + namespace
	}
	return fmt.Sprintf("%s '%s=%s'", command, name, strings.ReplaceAll(value, "'", `'\''`))
}
