# A program on the official node image, which has a user but runs as root.
useradd --create-home --uid 1000 node
mkdir /app
cd /app
cp /packages/greet-1.0.0.tgz p.tgz
echo '{"name": "app", "version": "1.0.0", "scripts": {"test": "greet && node index.js"}}' >package.json
echo 'console.log("old")' >index.js
