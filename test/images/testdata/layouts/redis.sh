# The official redis image, which starts as root and then becomes its user.
install -d -o redis -g redis /data
install /dev/stdin /usr/local/bin/docker-entrypoint.sh <<'END'
#!/bin/sh -e
if [ "$(id -u)" = 0 ]; then
	chown -R redis .
	exec setpriv --reuid redis --regid redis --clear-groups "$@"
fi
exec "$@"
END
