# The official postgres image, which makes its database at the first start.
install -d -o postgres -g postgres -m 1777 /var/lib/postgresql/data
install -d -o postgres -g postgres -m 3777 /run/postgresql
install /dev/stdin /usr/local/bin/docker-entrypoint.sh <<'END'
#!/bin/bash -e
chmod 00700 "$PGDATA"
chmod 03775 /var/run/postgresql
if [[ $(id -u) == 0 ]]; then
	chown -R postgres "$PGDATA" /var/run/postgresql
	exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi
if [[ ! -s $PGDATA/PG_VERSION ]]; then
	initdb --username postgres --pwfile <(echo "$POSTGRES_PASSWORD") --auth-host scram-sha-256 --no-sync
fi
exec "$@"
END
