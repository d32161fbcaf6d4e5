package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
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
	name = cmp.Or(name, "nobody")
	ids, err := lookUp(name)
	if err != nil {
		return account{}, fmt.Errorf("cannot look up user %s: %w; name the servers' user with --user", name, err)
	}
	if ids[0] == 0 {
		return account{}, errors.New("PostgreSQL refuses to run as root; name another user with --user")
	}
	return account{"user " + name, &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

// lookUp returns a user's ID, their group's, and those of all their groups. It asks
// id(1), because a static binary would know no user from LDAP or another directory.
func lookUp(name string) (ids []uint32, err error) {
	for _, flag := range []string{"-u", "-g", "-G"} {
		output, err := exec.Command("id", flag, "--", name).Output()
		if _, ran := errors.AsType[*exec.ExitError](err); ran {
			return nil, errors.New("there is no such user")
		} else if err != nil {
			return nil, err
		}
		for text := range strings.SplitSeq(strings.TrimSpace(string(output)), " ") {
			id, err := strconv.ParseUint(text, 10, 32)
			if err != nil {
				return nil, err
			}
			ids = append(ids, uint32(id))
		}
	}
	return ids, nil
}
