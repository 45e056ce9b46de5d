# Below every layout: a package for each tool to install, in place of a registry.
# Each has a program, greet, that prints "hello".
mkdir -p /packages/crate/src /tmp/{wheel,npm,module}

cd /tmp/wheel
echo 'def main(): print("hello")' >greet.py
cat >setup.py <<'END'
from setuptools import setup
setup(name="greet", version="1.0", py_modules=["greet"], entry_points={"console_scripts": ["greet = greet:main"]})
END
python3 setup.py --quiet bdist_wheel --dist-dir /packages

cd /tmp/npm
printf '#!/usr/bin/env node\nconsole.log("hello")\n' >index.js
echo '{"name": "greet", "version": "1.0.0", "bin": "index.js"}' >package.json
npm pack --offline --cache /tmp/cache --pack-destination /packages

cd /tmp/module
module=example.test/greet proxy=/packages/go/example.test/greet/@v
mkdir -p $module@v1.0.0 $proxy
printf 'module %s\n\ngo 1.21\n' $module | tee $proxy/v1.0.0.mod >$module@v1.0.0/go.mod
printf 'package main\n\nfunc main() { println("hello") }\n' >$module@v1.0.0/main.go
echo '{"Version": "v1.0.0"}' >$proxy/v1.0.0.info
echo v1.0.0 >$proxy/list
python3 - $proxy/v1.0.0.zip $module@v1.0.0/* <<'END'
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for name in sys.argv[2:]:
        archive.write(name)
END

cd /packages/crate
printf '[package]\nname = "greet"\nversion = "1.0.0"\nedition = "2021"\n' >Cargo.toml
echo 'fn main() { println!("hello"); }' >src/main.rs
