# The official nginx image: it runs as root, on port 80, and logs through links.
mkdir -p /var/cache/nginx
ln -sf /dev/stdout /var/log/nginx/access.log
ln -sf /dev/stderr /var/log/nginx/error.log
echo served >/usr/share/nginx/html/index.html
cat >/etc/nginx/nginx.conf <<'END'
user www-data;
worker_processes auto;
error_log /var/log/nginx/error.log notice;
pid /var/run/nginx.pid;
events {}
http {
	access_log /var/log/nginx/access.log;
	sendfile on;
	client_body_temp_path /var/cache/nginx/client_temp;
	fastcgi_temp_path /var/cache/nginx/fastcgi_temp;
	proxy_temp_path /var/cache/nginx/proxy_temp;
	scgi_temp_path /var/cache/nginx/scgi_temp;
	uwsgi_temp_path /var/cache/nginx/uwsgi_temp;
	server {
		listen 80;
		root /usr/share/nginx/html;
	}
}
END
printf '#!/bin/sh\nexec "$@"\n' | install /dev/stdin /docker-entrypoint.sh
