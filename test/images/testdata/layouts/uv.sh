# A project on uv's image, with a tool that an installer left in root's closed home.
mkdir /app
cd /app
cat >pyproject.toml <<'END'
[project]
name = "app"
version = "1.0"
requires-python = ">=3.11"
dependencies = ["greet"]

[tool.uv]
offline = true
no-index = true
find-links = ["/packages"]
END
echo 'import greet; greet.main()' >main.py
uv tool install --offline --no-index --find-links /packages greet
chmod 700 /root
