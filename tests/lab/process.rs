//! Programs and folders that go away with us, however we end.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::Write,
    net::TcpListener,
    ops::Deref,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

/// Where `setup.sh` installs.
pub fn cache() -> PathBuf {
    if let Some(lab) = env::var_os("FLUXHOOK_LAB") {
        return lab.into();
    }
    let user_cache = match env::var_os("XDG_CACHE_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir().unwrap().join(".cache"),
    };
    user_cache.join("fluxhook-lab")
}

/// A program that `setup.sh` installs.
pub fn tool(name: &str) -> Command {
    let path = cache().join("bin").join(name);
    assert!(
        path.exists(),
        "{} is missing: run `make setup`",
        path.display()
    );
    Command::new(path)
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}

/// Below the range from which the kernel picks, so that no outgoing connection takes it before
/// its server starts.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(12_000..32_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// A shell that runs `script` when our end of its input closes: statics are never dropped,
/// and Ctrl-C drops nothing.
fn afterwards(script: &str, argument: impl AsRef<OsStr>) -> Child {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("read -r _; {script}"), "sh"])
        .arg(argument)
        .process_group(0);
    shell
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn spawn(command: &mut Command) -> Child {
    match command.spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
    }
}

fn end(child: &mut Child) {
    _ = child.kill();
    _ = child.wait();
}

pub struct Scratch {
    dir: tempfile::TempDir,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new()
            .prefix("fluxhook-")
            .tempdir()
            .unwrap();
        Self {
            janitor: afterwards(r#"sleep 0.5; rm -rf "$1""#, dir.path()),
            dir,
        }
    }

    /// Writes a file whole, by way of a rename, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        let draft = self.join(".draft");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        }
        fs::rename(draft, &path).unwrap();
        path
    }
}

impl Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.dir.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        end(&mut self.janitor);
    }
}

/// A running program, with its output in a file.
pub struct Process {
    child: Child,
    watchdog: Child,
    log: tempfile::NamedTempFile,
    _dir: Scratch,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let dir = Scratch::new();
        let log = tempfile::Builder::new()
            .append(true)
            .tempfile_in(&*dir)
            .unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let child = spawn(
            command
                .stdin(Stdio::null())
                .stdout(output())
                .stderr(output()),
        );
        Self {
            watchdog: afterwards(r#"kill -9 "$1""#, child.id().to_string()),
            child,
            log,
            _dir: dir,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// `TERM`, `KILL`, `STOP`, …
    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()]))
            .ok();
    }

    /// Ends it at once, and waits until it has gone.
    pub fn kill(&mut self) {
        end(&mut self.watchdog);
        end(&mut self.child);
    }

    /// The exit status if it has ended; -1 after a signal.
    pub fn ended(&mut self) -> Option<i32> {
        let status = self.child.try_wait().unwrap()?;
        end(&mut self.watchdog);
        Some(status.code().unwrap_or(-1))
    }

    pub fn wait(&mut self) -> i32 {
        super::eventually("a program to end", || self.ended())
    }

    /// Waits for `probe`, and fails with the program's output if it ends first.
    #[track_caller]
    pub fn until_up<T>(&mut self, what: &str, mut probe: impl FnMut(&Self) -> Option<T>) -> T {
        super::eventually(what, || {
            assert_eq!(
                self.ended(),
                None,
                "ended while we waited for {what}:\n{}",
                self.log()
            );
            probe(self)
        })
    }

    /// A field of `/proc/PID/status` in KiB: `VmHWM` is the peak resident memory.
    pub fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Runs a command with this standard input.
    pub fn bytes(command: &mut Command, input: Vec<u8>) -> Output {
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped());
        command.stderr(Stdio::piped());
        let mut child = spawn(command);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap()
    }

    /// The same, for text.
    pub fn with_input(command: &mut Command, input: &str) -> Self {
        let output = Self::bytes(command, input.into());
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Its trimmed output, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout.trim().to_owned()
    }

    /// Asserts the exit status, and that the output has each of these texts.
    #[track_caller]
    pub fn expect(&self, code: i32, texts: &[&str]) {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{output}");
        for text in texts {
            assert!(output.contains(text), "no {text:?} in:\n{output}");
        }
    }
}

pub fn run(command: &mut Command) -> Ran {
    Ran::with_input(command, "")
}
