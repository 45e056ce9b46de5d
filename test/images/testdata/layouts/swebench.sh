# SWE-bench's images: a repository with a bug, installed as editable in an
# environment that root's .bashrc picks.
conda=/opt/miniconda3
mkdir -p $conda/{bin,conda-meta,envs}
touch $conda/conda-meta/history
python3 -m venv --system-site-packages --without-pip $conda/envs/testbed
echo "source $conda/envs/testbed/bin/activate" >/root/.bashrc

mkdir -p /testbed/{src/sums,tests}
cd /testbed
echo 'def add(a, b): return a - b' >src/sums/__init__.py
printf 'import sums\n\ndef test_add(): assert sums.add(2, 3) == 5\n' >tests/test_add.py
echo 'from setuptools import setup; setup(name="sums", packages=["sums"], package_dir={"": "src"})' >setup.py
printf '%s\n' __pycache__ .pytest_cache '*.egg-info' >.gitignore
$conda/envs/testbed/bin/python -m pip install --no-index --no-build-isolation --editable .
git config --global user.name Bench
git config --global user.email bench@example.test
git init --quiet --initial-branch main
git add .
git commit --quiet --message first
# As a COPY --chown or an unpacked archive leaves them.
chown -R 501:20 src
