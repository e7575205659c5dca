"""A device: a real sshd on the loopback, with a name, files and accounts of its own, and BusyBox
for its only tools."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from processes.tools import children
from support.lab import FORKTAIL, wait_until

SSHD = "/usr/sbin/sshd"
_SETUP = """\
hostname board && cd "$0" && mount --bind passwd /etc/passwd && mount --bind home /mnt &&
mount -t tmpfs none /run && mkdir /run/sshd && mount -t tmpfs none /dev/shm &&
mount --bind var /var/tmp && mount --bind tmp /tmp && {extra} && cd / &&
exec {server}"""
_OPENSSH = f"{SSHD} -D -e -f /mnt/sshd_config"
DROPBEAR = """sh -c 'dropbearconvert openssh dropbear /mnt/host_key /run/key &&
install -D /mnt/key.pub /mnt/.ssh/authorized_keys && echo /mnt/bin/sh >/run/shells &&
mount --bind /run/shells /etc/shells && exec dropbear -FEsm -P /run/pid -r /run/key -p {address}'"""
_SERVER = """\
ListenAddress 127.0.0.1:{port}
HostKey /mnt/host_key
AuthorizedKeysFile /mnt/key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
PrintLastLog no
KexAlgorithms curve25519-sha256
SetEnv PATH=/mnt/bin
"""
_CLIENT = """\
Host *
  HostName 127.0.0.1
  Port {port}
  User root
  IdentityFile {home}/key
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile {home}/known_hosts
  BatchMode yes
"""


def _is_open(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


class Board:
    """Its /mnt, which is also the account's home, is `home` here, and its /tmp is `tmp`."""

    def __init__(self, folder, extra="true", server=_OPENSSH):
        self.home, self.tmp, self.var = folder / "home", folder / "tmp", folder / "var"
        for each in (self.home / "bin", self.tmp, self.var):
            each.mkdir(parents=True)
        self.tmp.chmod(0o1777)
        busybox = shutil.which("busybox")
        for applet in subprocess.check_output([busybox, "--list"], text=True).split():
            (self.home / "bin" / applet).symlink_to(busybox)
        (folder / "passwd").write_text("root:*:0:0::/mnt:/mnt/bin/sh\nsshd:*:100:65534::/run:/\n")
        for key in ("key", "host_key"):
            subprocess.run(
                ["ssh-keygen", "-qN", "", "-ted25519", "-f", self.home / key], check=True
            )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        known = f"[127.0.0.1]:{port} {(self.home / 'host_key.pub').read_text()}"
        (self.home / "known_hosts").write_text(known)
        (self.home / "sshd_config").write_text(_SERVER.format(port=port))
        (folder / "config").write_text(_CLIENT.format(port=port, home=self.home))
        self.ssh = [shutil.which("ssh"), "-F", str(folder / "config")]
        self._log = folder / "log"
        script = _SETUP.format(extra=extra, server=server.format(address=f"127.0.0.1:{port}"))
        with open(self._log, "w") as log:
            command = ["unshare", "--mount", "--uts", "sh", "-c", script, folder]
            self._server = subprocess.Popen(command, stderr=log)
        wait_until(lambda: _is_open(port) or self._server.poll() is not None)
        assert self._server.poll() is None, self.log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def flags(self):
        return ["--ssh", "board", "--ssh-command", " ".join(self.ssh)]

    def put(self, program):
        (self.home / Path(program).name).unlink(missing_ok=True)  # it may still be running
        shutil.copy(program, self.home)
        return f"/mnt/{Path(program).name}"

    def record(self, lab, *arguments, **options):
        path = lab.new_path()
        return path, lab.forktail("record", *self.flags, "-o", path, *arguments, **options)

    def start(self, lab, *arguments):
        path = lab.new_path()
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = lab.argv(FORKTAIL, "record", *self.flags, "-o", path, *arguments)
        return path, subprocess.Popen(argv, process_group=0, **lab.options(**pipes))

    def cut_connections(self):
        for pid in children(self._server.pid):
            os.kill(pid, 9)

    def is_tidy(self):
        return not list(self.tmp.glob("forktail-run-*"))

    def stop(self):
        self._server.terminate()
        self._server.wait()
