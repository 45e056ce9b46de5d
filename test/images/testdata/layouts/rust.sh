# A program on the official rust image.
install -d -m 777 /usr/local/cargo /usr/local/cargo/bin
ln -s /usr/bin/cargo /usr/bin/rustc /usr/local/cargo/bin/
cp -r /packages/crate /usr/src/app
