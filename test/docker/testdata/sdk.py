"""Makes the calls that agent frameworks make, through Docker's Python SDK."""
import io
import sys
import tarfile

import docker

client = docker.from_env()
image = sys.argv[1]


def expect(got, want):
    if got != want:
        sys.exit(f"got {got!r}, want {want!r}")


def run(code, **options):
    container = client.containers.run(image, ["python", "-c", code], detach=True, **options)
    status, logs = container.wait()["StatusCode"], container.logs()
    container.remove()
    return status, logs


careful = dict(network_mode="none", mem_limit="512m", nano_cpus=500_000_000, cap_drop=["ALL"],
               read_only=True, tmpfs={"/tmp": "rw,noexec,nosuid,size=64m"})
expect(run("print(sum(range(101))); raise SystemExit(3)", runtime="bellglass", **careful), (3, b"5050\n"))

probe = "import os; os.execv('/usr/bin/bellglass-probe', ['bellglass-probe'])"
for options, status in [(dict(runtime="bellglass", **careful), 0), (dict(runtime="bellglass"), 0),
                        (dict(runtime="bellglass", network_disabled=True), 0), (dict(runtime="runc"), 1)]:
    got, report = run(probe, **options)
    expect((got, b"gvisor-kernel" in report), (status, True))

archive = io.BytesIO()
with tarfile.open(fileobj=archive, mode="w") as tar:
    code = b"open('main.py', 'a').write('#'); open('result', 'w').write('42'); print('ran')"
    entry = tarfile.TarInfo("job/main.py")
    entry.size, entry.mode = len(code), 0o600
    tar.addfile(entry, io.BytesIO(code))

container = client.containers.run(image, "sh", runtime="bellglass", detach=True, tty=True, stdin_open=True, working_dir="/workspace")
for folder in ["/workspace", "/tmp"]:
    container.put_archive(folder, archive.getvalue())
    expect(tuple(container.exec_run(["python", "main.py"], workdir=folder + "/job")), (0, b"ran\n"))
expect(container.exec_run(["missing"]).exit_code, 127)
container.kill()
container.wait()
chunks, _ = container.get_archive("/workspace/job/result")
expect(tarfile.open(fileobj=io.BytesIO(b"".join(chunks))).extractfile("result").read(), b"42")
container.remove()
print("done")
