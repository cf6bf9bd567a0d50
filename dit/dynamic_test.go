package dit

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDynamicEntriesExpireWithoutTouchingTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree := open(t, config(t.TempDir()))
		write(t, tree, adding("o=t"))
		commits := lastCommit(t, tree)
		write(t, tree, adding("cn=a,o=t", "objectClass: dynamicObject"), adding("cn=b,cn=a,o=t", "objectClass: dynamicObject"),
			&Refresh{dn("cn=a,o=t"), 10 * time.Second})
		wantWrite(t, tree, admin, adding("cn=static,cn=a,o=t"), ConstraintViolation)
		wantWrite(t, tree, admin, modifying("cn=a,o=t", ModDelete, "objectClass: dynamicObject"), ObjectClassViolation)
		wantWrite(t, tree, admin, &Refresh{dn("o=t"), time.Second}, ObjectClassViolation)
		wantWrite(t, tree, stranger, &Refresh{dn("cn=a,o=t"), time.Second}, InsufficientAccessRights)

		time.Sleep(7 * time.Second)
		selection, s := Select(tree.Schema(), []string{"entryTtl"}, false), tree.Snapshot()
		if left := selection.Attributes(s.Lookup(dn("cn=a,o=t")), s.Access(admin)); left[0].Values[0] != "3" {
			t.Errorf("entryTtl is %v", left)
		}
		write(t, tree, &Refresh{dn("cn=a,o=t"), 10 * time.Second})
		time.Sleep(9 * time.Second)
		wantFound(t, tree.Snapshot(), admin, "(cn=*)", "cn=a cn=b")
		<-tree.Changed()
		wantFound(t, tree.Snapshot(), admin, "(cn=*)", "")
		if lastCommit(t, tree) != commits {
			t.Error("dynamic entries were written to the store")
		}
	})
}
