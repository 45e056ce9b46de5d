package harness

// LayeredState is a script that prints what LayeredWork has left.
const LayeredState = `find /app ~ /data /run -mindepth 1 -exec stat -c '%n %F %a %Y' {} + | sort; cat main moved/file ours ~/.profile`
