package space_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/space"
)

func Example() {
	spaces := []space.Space{
		{ObjectMeta: metav1.ObjectMeta{Name: "org"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: space.SpaceSpec{ParentSpace: "org", TierName: "base"}},
	}
	tree := space.NewTree(spaces, []space.SpaceBinding{
		{Spec: space.SpaceBindingSpec{Space: "org", MasterUserRecord: "ada", SpaceRole: "admin"}},
		{Spec: space.SpaceBindingSpec{Space: "org", MasterUserRecord: "lin", SpaceRole: "admin"}},
		{Spec: space.SpaceBindingSpec{Space: "team", MasterUserRecord: "lin", SpaceRole: "viewer"}},
	})
	tier := &space.NSTemplateTier{Spec: space.NSTemplateTierSpec{SpaceRoles: map[string]space.TemplateRef{
		"admin":  {TemplateRef: "base-admin-1"},
		"viewer": {TemplateRef: "base-viewer-1"},
	}}}
	team := &spaces[1]

	grants, err := space.Resolve(tree, team)
	if err != nil {
		panic(err)
	}
	for _, role := range space.NewNSTemplateSet("member", team, grants, tier).Spec.SpaceRoles {
		fmt.Println(role.Role, role.Usernames)
	}

	why, err := space.Explain(tree, team, tier, "lin")
	if err != nil {
		panic(err)
	}
	fmt.Println(why)
	// Output:
	// admin [ada]
	// viewer [lin]
	// "lin" is viewer in team, by a binding on team
	// admin on org is overridden: the nearest Space that binds a user decides
	// bindings count on team -> org
}

func ExampleRender() {
	dev := &space.TierTemplate{Spec: space.TierTemplateSpec{Template: space.Template{Objects: []runtime.RawExtension{
		{Raw: []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "${SPACE_NAME}-dev"}}`)},
		{Raw: []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "about"}, "data": {"note": "${NOTE}"}}`)},
	}}}}
	set := &space.NSTemplateSet{
		ObjectMeta: metav1.ObjectMeta{Name: "team"},
		Spec: space.NSTemplateSetSpec{
			Namespaces: []space.TemplateRef{{TemplateRef: "dev"}},
			Parameters: []space.Parameter{{Name: "NOTE", Value: `a", "b": "${SPACE_NAME}`}},
		},
	}

	rendered, err := space.Render(set, map[string]*space.TierTemplate{"dev": dev})
	if err != nil {
		panic(err)
	}
	for _, obj := range rendered.Objects() {
		fmt.Println(obj.ID(), obj.Object["data"])
	}
	// Output:
	// Namespace "team-dev" <nil>
	// ConfigMap "team-dev/about" map[note:a", "b": "${SPACE_NAME}]
}
