//! Two network namespaces joined by a veth pair, with sshd and the receiver in the far one.

use std::fs;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::{MOVER, Process, mover, sh, wait_until};

const NEAR: &str = "10.0.0.1";
const FAR: &str = "10.0.0.2";

pub struct Site {
    _sshd: Process,
    far: Process,
    pub dir: TempDir,
}

impl Site {
    /// This process must already be in network and mount namespaces of its own.
    pub fn new() -> Self {
        let parent = std::env::var_os("BENCH_DIR").unwrap_or("/var/tmp".into());
        let dir = tempfile::Builder::new().prefix("drover-bench-").tempdir_in(parent).unwrap();
        let mut far = Process::start(Command::new("unshare").args(["--net", "sh", "-c", "echo; read _"]));
        far.line();
        let (pid, path) = (far.child.id(), dir.path().display());
        sh(
            &dir,
            &format!(
                "ip link add near type veth peer name far netns {pid}
                 ip address add {NEAR}/24 dev near; ip link set near up
                 nsenter -t {pid} -n sh -c 'ip address add {FAR}/24 dev far; ip link set far up'
                 mount -t tmpfs tmpfs /run; mkdir /run/sshd
                 ssh-keygen -q -t ed25519 -N '' -f host; ssh-keygen -q -t ed25519 -N '' -f user
                 {MOVER} keygen >key"
            ),
        );
        let sshd = format!(
            "exec nsenter -t {pid} -n /usr/sbin/sshd -D -f /dev/null -h {path}/host -o ListenAddress={FAR} \
             -o AuthorizedKeysFile={path}/user.pub -o StrictModes=no -o PidFile=none"
        );
        let site = Self { _sshd: Process::start(Command::new("sh").args(["-c", &sshd])), far, dir };
        wait_until("sshd listens", || std::net::TcpStream::connect((FAR, 22)).is_ok());
        site
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::create_dir(&path).unwrap();
        path
    }

    /// Mounts a new file system on a loop device, at `disk`.
    pub fn mount_disk(&self, kind: &str) -> PathBuf {
        let disk = self.folder("disk");
        let options = if kind == "ext4" { "-E lazy_itable_init=0,lazy_journal_init=0" } else { "" };
        sh(
            &self.dir,
            &format!(
                "truncate -s 12G image; mkfs.{kind} -q {options} image; mount -o loop image disk
                 losetup --direct-io=on $(findmnt -no SOURCE disk); rm image"
            ),
        );
        disk
    }

    pub fn sync(&self) {
        sh(&self.dir, "sync -f .");
    }

    pub fn shape(&self, on: bool) {
        let change =
            if on { "add dev near root tbf rate 1gbit burst 1mb latency 20ms" } else { "del dev near root" };
        sh(&self.dir, &format!("tc qdisc {change}"));
    }

    /// A receiver, and the command for a sender to it.
    pub fn movers(&self, source: &Path, target: &Path) -> (Process, Command) {
        let key = self.dir.path().join("key");
        let mut receive = mover(&["nsenter", "-n", "-t", &self.far.child.id().to_string()]);
        receive
            .args(["receive", "--listen", &format!("{FAR}:0"), "--dir"])
            .arg(target)
            .arg("--key-file")
            .arg(&key);
        let mut receiver = Process::start(&mut receive);
        let mut send = mover(&[]);
        send.args(["send", "--to", &receiver.listening(), "--dir"]).arg(source).arg("--key-file").arg(&key);
        (receiver, send)
    }

    /// One `tar` sends to another through a bare TCP connection, and then the copy is put on disk.
    pub fn bare_pipe(&self, source: &Path, target: &Path) {
        let listener = TcpListener::bind((NEAR, 0)).unwrap();
        let (port, pid) = (listener.local_addr().unwrap().port(), self.far.child.id());
        let unpack = format!("tar -xBb 2048 </dev/tcp/{NEAR}/{port}; sync -f .");
        std::thread::scope(|scope| {
            scope.spawn(|| sh(target, &format!("nsenter -t {pid} -n bash -ec '{unpack}'")));
            let mut pack = Command::new("tar");
            pack.args(["-c", "-b", "2048", "--format=posix", "."]).current_dir(source);
            assert!(pack.stdout(OwnedFd::from(listener.accept().unwrap().0)).status().unwrap().success());
        });
    }

    /// As pv-migrate runs it, and then until the copy is on disk.
    pub fn rsync(&self, flags: &str, source: &Path, target: &Path) {
        let ssh = "ssh -F /dev/null -i user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
        let (source, target) = (source.display(), target.display());
        sh(
            &self.dir,
            &format!(
                "rsync {flags} --no-inc-recursive -e '{ssh}' {source}/ root@{FAR}:{target}/; sync -f {target}"
            ),
        );
    }
}
