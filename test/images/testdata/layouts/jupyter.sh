# Jupyter's images: a user who owns conda, and an entrypoint that writes to the home.
useradd --create-home --uid 1000 --gid users --shell /bin/bash jovyan
mkdir -p /home/jovyan/{work,.jupyter} /opt/conda/{bin,conda-meta,lib/python3/dist-packages}
echo 'theme = "dark"' >/home/jovyan/.jupyter/config.py

# Like conda's, this Python is whole, and no venv.
cp /usr/bin/python3.11 /opt/conda/bin/python
cp -a /usr/lib/python3.11 /opt/conda/lib/
cp -a /usr/lib/python3/dist-packages/pip* /opt/conda/lib/python3/dist-packages/
rm -r /opt/conda/lib/python3.11/{EXTERNALLY-MANAGED,config-*}
sed '1c#!/opt/conda/bin/python' /usr/bin/pip | install /dev/stdin /opt/conda/bin/pip
touch /opt/conda/conda-meta/history

chown -R jovyan:users /home/jovyan /opt/conda
find /home/jovyan /opt/conda -type d -exec chmod g+ws {} +

install /dev/stdin /usr/local/bin/start.sh <<'END'
#!/bin/bash -e
mkdir -p ~/.local/share/jupyter/runtime
echo "$$" >~/.local/share/jupyter/runtime/pid
exec "$@"
END
