# A program on the official python image, with a venv in /opt.
mkdir /app
echo 'import greet; greet.main()' >/app/main.py
python3 -m venv /opt/venv
