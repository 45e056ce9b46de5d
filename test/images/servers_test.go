//go:build e2e

package images

import (
	"fmt"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// serve starts an image's own command, and waits until a script succeeds beside it.
func (s side) serve(t *testing.T, image harness.Image, ready string, flags ...string) (id string) {
	t.Helper()
	id = s.Detach(t, append(s.flags(flags...), image.Name)...)
	// Tries are rare, since each exec takes time from the server's start.
	for deadline := time.Now().Add(3 * time.Minute); s.ask(id, ready).Failure() != nil; time.Sleep(500 * time.Millisecond) {
		if s.Inspect(t, id, "State.Status") != "running" || time.Now().After(deadline) {
			t.Fatalf("the server does not answer: %v", s.Nerdctl("logs", id))
		}
	}
	return id
}

func (s side) ask(id, script string) harness.Result { return s.Exec(id, "sh", "-ec", script) }

func (s side) stopCleanly(t *testing.T, id string) {
	t.Helper()
	s.Nerdctl("stop", "--time=60", id).OK(t)
	assert.Equal(t, fmt.Sprintf("the status after %v", s.Nerdctl("logs", id)), s.Inspect(t, id, "State.ExitCode"), "0")
}

func TestRedis(t *testing.T) {
	const ready = "redis-cli -e ping"
	bothSides(t, func(t *testing.T, s side) {
		id := s.serve(t, redis, ready)
		s.ask(id, "redis-cli set key value; redis-cli save; redis-cli get key; ls /data").Prints(t, "OK\nOK\nvalue\ndump.rdb")
		s.stopCleanly(t, id)
	})
}

func TestPostgres(t *testing.T) {
	const psql = "PGPASSWORD=secret psql --quiet --tuples-only --no-align --username postgres "
	bothSides(t, func(t *testing.T, s side) {
		id := s.serve(t, postgres, "pg_isready --username postgres", "--env=POSTGRES_PASSWORD=secret")
		// Through the socket in /run, and then over TCP.
		s.ask(id, psql+"-c 'create table t as select generate_series(1, 100) n'\n"+psql+"--host localhost -c 'select sum(n) from t'").Prints(t, "5050")
		s.stopCleanly(t, id)
	})
}

func TestPostgresKeepsItsDataOnANamedVolume(t *testing.T) {
	const ready = "pg_isready --username postgres"
	bothSides(t, func(t *testing.T, s side) {
		flags := words{"--env=POSTGRES_PASSWORD=secret", "--env=PGUSER=postgres", "--volume=" + s.volume(t) + ":/var/lib/postgresql/data"}
		first := s.serve(t, postgres, ready, flags...)
		s.ask(first, "psql -c 'create table t as select 42'").OK(t)
		s.stopCleanly(t, first)
		s.ask(s.serve(t, postgres, ready, flags...), "psql -Atc 'table t'").Prints(t, "42")
	})
}

func TestNginx(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		id := s.serve(t, nginx, "curl -fsS localhost")
		s.ask(id, "curl -fsS localhost/?logged; cat /run/nginx.pid").Prints(t, "served\n1")
		harness.Eventually(t, func() error { return assert.Missing(s.Nerdctl("logs", id).Stdout, "GET /?logged") })
		s.stopCleanly(t, id)
	})
}
