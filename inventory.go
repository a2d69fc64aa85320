package settle

import (
	"fmt"
	"net/url"
	"slices"
)

// inventory lists everything that a group may have made. Each member comes
// after those that it may depend on, so they are destroyed from the end.
type inventory struct {
	Members []member `json:"members"`
}

type member struct {
	Key string `json:"key"`
	// Recorded means that the member has had a record, so that the lack of one
	// is a loss, and not a sign that nothing was made yet.
	Recorded bool `json:"recorded,omitempty"`
}

var errMemberLost = badRecord("it is missing, though its group lists it: restore it, or adopt the object by its ID, or have the group orphan it")

// memberKey escapes the member's part, so that no two groups can make one key.
func memberKey(group, key string) string { return group + "/" + url.PathEscape(key) }

func (g *Group) indexOf(key string) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.Key == key })
}

func (g *Group) loadInventory() error {
	if _, err := g.claim.read(); err != nil {
		return err
	}
	switch rec := g.claim.slot.record; {
	case rec.meta.Inventory != nil:
		g.members = slices.Clone(rec.meta.Inventory.Members)
	case rec.exists():
		return badRecord("it is that of a resource, not of a group")
	case g.claim.op.kind == OpDestroy:
		return g.checkNoMembers()
	}
	return nil
}

// checkNoMembers tells a group that never was from one whose record is lost.
func (g *Group) checkNoMembers() error {
	ctx, cancel := g.claim.reading()
	defer cancel()
	keys, err := g.store.storage.List(ctx, g.key+"/")
	if err != nil {
		return fmt.Errorf("list the records: %w", err)
	}
	for _, key := range keys {
		if rec, err := g.store.peek(ctx, key); err != nil {
			return err
		} else if rec.meta.Group == g.key && rec.isLive() {
			return badRecord("it is missing, though its member %q is not: restore it, or converge the group once, or destroy each member", key)
		}
	}
	return nil
}

// saveInventory writes the members if they have changed. With fence set it
// writes them anyway, which fails if another pass has moved on from ours.
func (g *Group) saveInventory(fence bool) error {
	slot := g.claim.slot
	var saved []member
	if slot.record.meta.Inventory != nil {
		saved = slot.record.meta.Inventory.Members
	}
	if g.claim.preview || !fence && slices.Equal(saved, g.members) {
		return nil
	}
	next := &record{meta: metadata{Inventory: &inventory{Members: append([]member{}, g.members...)}}}
	data, err := next.meta.encode()
	if err == nil {
		next.version, err = g.claim.put(Record{Metadata: data, Version: slot.record.version})
	}
	if err == nil {
		slot.record = next
	}
	return err
}

// enlist puts a member in the inventory before anything can be made for it.
func (g *Group) enlist(key string) (member, error) {
	if i := g.indexOf(key); i >= 0 {
		return g.members[i], nil
	}
	after := -1
	for _, e := range g.ensured {
		after = max(after, g.indexOf(e.key))
	}
	m := member{Key: key}
	g.members = slices.Insert(g.members, after+1, m)
	return m, g.saveInventory(false)
}

// delist takes a member out, and its record with remove. The three writes are
// so ordered that a crash leaves neither a stray record nor a seemingly lost one.
func (g *Group) delist(key string, remove func(key string) error) error {
	i := g.indexOf(key)
	if i < 0 {
		return nil
	}
	if g.claim.preview {
		g.members = slices.Delete(g.members, i, i+1)
		return nil
	}
	g.members[i].Recorded = false
	if err := g.saveInventory(false); err != nil {
		return err
	}
	if err := remove(memberKey(g.key, key)); err != nil {
		return err
	}
	g.members = slices.Delete(g.members, i, i+1)
	return g.saveInventory(false)
}
