# A development container: a user with dotfiles, who owns npm's prefix.
useradd --create-home --uid 1000 --shell /bin/bash vscode
cd /home/vscode
echo 'export EDITOR=dotfile' >>.profile
printf '[user]\n\tname = Dotfile\n\temail = dotfile@example.test\n' >.gitconfig
mkdir -p /usr/local/share/npm-global/{bin,lib}
chown -R vscode: . /usr/local/share/npm-global
