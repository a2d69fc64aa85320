package space_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/space"
)

const (
	devNamespace = `{apiVersion: v1, kind: Namespace, metadata: {name: "${SPACE_NAME}-dev"}}`
	userBinding  = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "admin-${USERNAME}"}}`
	sharedRole   = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: shared}}`
)

// template makes a template of objects in YAML.
func template(objects ...string) *space.TierTemplate {
	t := &space.TierTemplate{Spec: space.TierTemplateSpec{Type: "dev"}}
	for _, object := range objects {
		raw, err := yaml.YAMLToJSON([]byte(object))
		if err != nil {
			panic(err)
		}
		t.Spec.Template.Objects = append(t.Spec.Template.Objects, runtime.RawExtension{Raw: raw})
	}
	return t
}

func configMap(metadata, data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}, data: {" + data + "}}"
}

// newSet returns a set that uses the templates "dev" and "admin".
func newSet(admins ...string) *space.NSTemplateSet {
	set := &space.NSTemplateSet{Spec: space.NSTemplateSetSpec{Namespaces: []space.TemplateRef{{TemplateRef: "dev"}}}}
	set.Name, set.Namespace, set.Annotations = "team", "member", map[string]string{}
	if len(admins) > 0 {
		set.Spec.SpaceRoles = []space.RoleUsers{{Role: "admin", TemplateRef: "admin", Usernames: admins}}
	}
	return set
}

type templates = map[string]*space.TierTemplate

func names(objects []space.Object) (names []string) {
	for _, obj := range objects {
		names = append(names, obj.GetNamespace()+"/"+obj.GetName())
	}
	return names
}

func TestAnyValueChangesOnlyTheStringsThatMentionIt(t *testing.T) {
	const fields = `whole: "${%[1]s}", inside: [{text: "<${%[1]s}|${%[1]s}>"}], "key-${%[1]s}": 1, script: "${HOME} $X ${{ x }}"`
	all := templates{
		"dev": template(`{apiVersion: v1, kind: Namespace, metadata: {name: fixed}}`,
			configMap("name: note", fmt.Sprintf(fields, "NOTE")), configMap("name: space", fmt.Sprintf(fields, "SPACE_NAME"))),
		"admin": template(configMap(`name: "u-${USERNAME_HASH}"`, fmt.Sprintf(fields, "USERNAME"))),
	}
	forSeeds(t, 300, func(r *rand.Rand) {
		var values [3]string
		for i := range values {
			for range 1 + r.IntN(6) {
				values[i] += pick(r, `"`, `'`, "\n", "\r\n---\n", `\`, "${", "}", "${NOTE}", "${SPACE_NAME}", "${USERNAME}", "${{NOTE}}",
					`a", "b": "`, "$1", "%s", ": ", "#", "true", "7", "世", "\x00")
			}
		}
		set := newSet(values[2])
		set.Name, set.Spec.Parameters = values[1], []space.Parameter{{Name: "NOTE", Value: values[0]}}
		before := set.DeepCopy()

		out, err := space.Render(set, all)

		require.NoError(t, err)
		objects := slices.Concat(out.Contents, out.RoleObjects)
		require.Len(t, objects, 3)
		for i, obj := range objects {
			v := values[i]
			require.Equal(t, map[string]any{
				"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "fixed", "name": obj.GetName()},
				"data": map[string]any{
					"whole": v, "inside": []any{map[string]any{"text": "<" + v + "|" + v + ">"}}, "key-" + v: int64(1), "script": "${HOME} $X ${{ x }}",
				},
			}, obj.Object)
		}
		require.Equal(t, before, set)
	})
}

func TestBuiltInsBeatTheTierWhichBeatsDefaults(t *testing.T) {
	dev := template(devNamespace, configMap("name: c", `a: "${A}", b: "${{B}}", c: "${{C}}", d: "${{UNDECLARED}}",
		space: "${SPACE_NAME}", operator: "${MEMBER_OPERATOR_NAMESPACE}", user: "${USERNAME}", big: 9007199254740993`))
	dev.Spec.Template.Parameters = []space.TemplateParameter{
		{Name: "A", Value: "default"}, {Name: "B", Value: "1"}, {Name: "C", Required: true}, {Name: "SPACE_NAME", Required: true},
	}
	set := newSet()
	set.Spec.Parameters = []space.Parameter{{Name: "B", Value: "-2"}, {Name: "C", Value: "true"}, {Name: "SPACE_NAME", Value: "other"}}

	out, err := space.Render(set, templates{"dev": dev})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"a": "default", "b": int64(-2), "c": true, "d": "${{UNDECLARED}}",
		"space": "team", "operator": "member", "user": "${USERNAME}", "big": int64(9007199254740993),
	}, out.Contents[0].Object["data"])
	assert.Equal(t, map[string]string{space.LabelType: "dev"}, out.Namespaces[0].GetLabels())
}

func TestABadTemplateIsRefusedByName(t *testing.T) {
	required := template(devNamespace)
	required.Spec.Template.Parameters = []space.TemplateParameter{{Name: "CPU", Required: true}}
	for want, bad := range map[string]templates{
		"TierTemplate dev does not exist":              {"dev": nil},
		"exactly one Namespace, not 0":                 {"dev": template(configMap("name: c", ""))},
		"exactly one Namespace, not 2":                 {"dev": template(devNamespace, devNamespace)},
		"TierTemplate dev: parameter CPU is required":  {"dev": required},
		"parameter SPACE_NAME to be an integer":        {"dev": template(devNamespace, configMap("name: c", `n: "${{SPACE_NAME}}"`))},
		`two keys become "team"`:                       {"dev": template(devNamespace, configMap("name: c", `team: a, "${SPACE_NAME}": b`))},
		`"kube-system/c" is outside`:                   {"dev": template(devNamespace, configMap("name: c, namespace: kube-system", ""))},
		`"team-dev/c" is rendered twice`:               {"dev": template(devNamespace, configMap("name: c", "a: x"), configMap("name: c", "a: z"))},
		"object 2: apiVersion, kind and metadata.name": {"dev": template(devNamespace, `{kind: ConfigMap, metadata: {name: c}}`)},
		`metadata.annotations["a"] must be text`:       {"dev": template(devNamespace, configMap("name: c, annotations: {a: true}", ""))},
		`"a.b" cannot name a Namespace`:                {"dev": template(`{apiVersion: v1, kind: Namespace, metadata: {name: a.b}}`)},
		`"team-dev/mine" is rendered twice`:            {"admin": template(configMap("name: mine", `user: "${USERNAME}"`))},
		`"user/c" is outside`:                          {"admin": template(configMap(`name: c, namespace: "${USERNAME}"`, ""))},
		"TierTemplate admin: only a namespace's":       {"admin": template(devNamespace)},
		"TierTemplate cluster: only a namespace's":     {"cluster": template(devNamespace)},
		"which a cluster resource may not":             {"cluster": template(configMap("name: c, namespace: default", ""))},
	} {
		all := templates{"dev": template(devNamespace), "admin": template(userBinding), "cluster": template()}
		for name, t := range bad {
			all[name] = t
		}
		set := newSet("ada", "kim")
		set.Spec.ClusterResources = &space.TemplateRef{TemplateRef: "cluster"}
		_, err := space.Render(set, all)
		assert.ErrorContains(t, err, want)
	}
}

func TestASlipIsNamedAndOnlyATemplatesFaultIsErrInvalidTemplate(t *testing.T) {
	inYAML := template(devNamespace)
	inYAML.Spec.Template.Objects[0].Raw = []byte("kind: Namespace")
	for want, dev := range map[string]*space.TierTemplate{
		"object 1 is not a JSON object":                                            inYAML,
		"object 1: its name mentions ${SPACENAME}, and there is no such parameter": template(strings.Replace(devNamespace, "SPACE_NAME", "SPACENAME", 1)),
	} {
		_, err := space.Render(newSet(), map[string]*space.TierTemplate{"dev": dev})
		require.ErrorIs(t, err, space.ErrInvalidTemplate)
		assert.EqualError(t, err, "invalid TierTemplate dev: "+want)
	}
	_, err := space.Render(newSet(), nil)
	assert.EqualError(t, err, "TierTemplate dev does not exist")
}

func TestANilArgumentIsAnError(t *testing.T) {
	tree := space.NewTree(nil, nil)
	_, err := space.Render(nil, nil)
	assert.ErrorContains(t, err, "no NSTemplateSet")
	_, err = space.Resolve(tree, nil)
	assert.ErrorContains(t, err, "is nil")
	_, err = space.Resolve(nil, &space.Space{})
	assert.ErrorContains(t, err, "is nil")
	_, err = space.Explain(tree, &space.Space{}, nil, "ada")
	assert.ErrorContains(t, err, "is nil")
}

func TestASetPastTheLimitIsRefused(t *testing.T) {
	var admins []string
	for i := range 2500 {
		admins = append(admins, fmt.Sprint("u", i))
	}
	all := templates{"dev": template(devNamespace), "admin": template(userBinding)}
	_, err := space.Render(newSet(admins[1:]...), all)
	assert.NoError(t, err)
	_, err = space.Render(newSet(admins...), all)
	assert.ErrorContains(t, err, "over 2500 objects")
}

func TestAUserWithAnUnusableNameIsSkippedAlone(t *testing.T) {
	out, err := space.Render(newSet("ada@example.com", "https://issuer#7", "kim"),
		templates{"dev": template(devNamespace), "admin": template(sharedRole, userBinding)})
	require.NoError(t, err)
	assert.Equal(t, []string{"team-dev/shared", "team-dev/admin-ada@example.com", "team-dev/admin-kim"}, names(out.RoleObjects))
	assert.Equal(t, []space.Holder{{Role: "admin", Username: "ada@example.com"}, {Role: "admin", Username: "kim"}}, out.RoleObjects[0].Holders)
	require.Len(t, out.Skipped, 1)
	assert.Equal(t, "https://issuer#7", out.Skipped[0].Username)
	assert.ErrorContains(t, out.Skipped[0].Err, "cannot name a RoleBinding")
}

func TestAFeatureSelectsObjectsAndNamespaces(t *testing.T) {
	only := func(features string) string {
		return ", annotations: {" + space.AnnotationFeature + `: "` + features + `"}`
	}
	all := templates{
		"dev": template(devNamespace, configMap("name: always", ""), configMap("name: fast"+only("gpu, tpu"), "")),
		"lab": template(`{apiVersion: v1, kind: Namespace, metadata: {name: lab`+only("lab")+`}}`, configMap("name: notes", "")),
	}
	for features, want := range map[string][]string{
		"":             {"team-dev/always"},
		"gp,":          {"team-dev/always"},
		" tpu , lab, ": {"team-dev/always", "team-dev/fast", "lab/notes"},
	} {
		set := newSet()
		set.Spec.Namespaces = append(set.Spec.Namespaces, space.TemplateRef{TemplateRef: "lab"})
		set.Annotations[space.AnnotationFeature] = features
		out, err := space.Render(set, all)
		require.NoError(t, err)
		assert.Equal(t, want, names(out.Contents), features)
	}
}

func TestOnlyWhatLeftTheSetIsRevokedOrPruned(t *testing.T) {
	all := templates{"admin": template(sharedRole, userBinding)}
	namespaces := []string{"a", "b", "c"}
	for _, name := range namespaces {
		for _, revision := range []string{"1", "2"} {
			all[name+revision] = template(`{apiVersion: v1, kind: Namespace, metadata: {name: `+name+`}}`, configMap("name: c"+revision, ""))
		}
	}
	forSeeds(t, 300, func(r *rand.Rand) {
		random := func() (set *space.NSTemplateSet, admins []string, revisions map[string]string) {
			admins, revisions = shuffled(r, users)[:r.IntN(4)], map[string]string{}
			set = newSet(admins...)
			set.Spec.Namespaces = nil
			for _, name := range shuffled(r, namespaces)[:r.IntN(4)] {
				revisions[name] = pick(r, "1", "2")
				set.Spec.Namespaces = append(set.Spec.Namespaces, space.TemplateRef{TemplateRef: name + revisions[name]})
			}
			return set, admins, revisions
		}
		old, oldAdmins, oldRevisions := random()
		out, err := space.Render(old, all)
		require.NoError(t, err)
		set, admins, revisions := random()
		set.Status.Inventory = out.Inventory(nil)
		set.Annotations[space.AnnotationPruneNamespaces] = pick(r, "true", "false", "yes")
		prune := set.Annotations[space.AnnotationPruneNamespaces] == "true"

		var revoked, pruned, retained []string
		for _, entry := range set.Status.Inventory {
			namespace := entry.Namespace
			if entry.Kind == "Namespace" {
				namespace = entry.Name
			}
			left := revisions[namespace] == ""
			var revoke, unwanted bool
			switch entry.Kind {
			case "Namespace":
				if left && !prune {
					retained = append(retained, namespace)
				}
			case "ConfigMap":
				unwanted = !left && revisions[namespace] != oldRevisions[namespace]
			case "Role":
				revoke = !slices.ContainsFunc(oldAdmins, func(u string) bool { return slices.Contains(admins, u) })
				unwanted = len(admins) == 0
			case "RoleBinding":
				revoke = !slices.Contains(admins, strings.TrimPrefix(entry.Name, "admin-"))
				unwanted = revoke
			}
			if revoke {
				revoked = append(revoked, entry.String())
			}
			if unwanted || left && prune {
				pruned = append(pruned, entry.String())
			}
		}

		ids := func(entries []space.InventoryEntry) (ids []string) {
			for _, entry := range entries {
				ids = append(ids, entry.String())
			}
			return ids
		}
		require.Equal(t, revoked, ids(space.Revoked(set)))
		out, err = space.Render(set, all)
		require.NoError(t, err)
		require.Equal(t, retained, out.Retained)
		require.Equal(t, pruned, ids(out.Prunable(out.Inventory(set.Status.Inventory))))
		for _, namespace := range retained {
			for _, user := range admins {
				require.Contains(t, names(out.RoleObjects), namespace+"/admin-"+user)
			}
		}
	})
}
