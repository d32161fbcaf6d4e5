package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// An account is who owns the clusters and runs the servers.
type account struct {
	name       string
	credential *syscall.Credential // nil for the user of this process
}

// chooseAccount never chooses root, which PostgreSQL refuses. Under sudo its
// default is the user who typed that, since the builds are likely theirs.
func chooseAccount(name string) (account, error) {
	if os.Geteuid() != 0 {
		if name != "" {
			return account{}, errors.New("only root can choose the servers' user; leave out --user")
		}
		return account{name: "this user"}, nil
	}
	if sudoer := os.Getenv("SUDO_USER"); sudoer != "root" {
		name = cmp.Or(name, sudoer)
	}
	u, err := user.Lookup(cmp.Or(name, "nobody"))
	if err != nil {
		return account{}, fmt.Errorf("%w; name the servers' user with --user", err)
	}
	if u.Uid == "0" {
		return account{}, errors.New("PostgreSQL refuses to run as root; name another user with --user")
	}
	groups, err := u.GroupIds()
	if err != nil {
		return account{}, err
	}
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return account{}, err
		}
		ids = append(ids, uint32(id))
	}
	return account{"user " + u.Username, &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}
