package dit

import (
	"fmt"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// checkPages reads every page of an existing store. Opened for writing, bbolt
// does the same on a goroutine of its own, where damage ends the process.
func checkPages(path string) (err error) {
	info, statErr := os.Stat(path)
	if statErr != nil || info.Size() == 0 {
		return nil //nolint:nilerr // opening creates the file, or says why it cannot
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged; restore a backup (%v)", cause)
		}
	}()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("the file is damaged; restore a backup (it has %d of its %d bytes)", info.Size(), tx.Size())
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}
