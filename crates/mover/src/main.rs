//! The `drover-mover` command.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use drover_mover::archive::{self, Excludes, Expected, Output};
use drover_mover::capture::{self, Form};
use drover_mover::control::{self, print, report};
use drover_mover::events::Event;
use drover_mover::pause;
use drover_mover::receive::{Guards, Receiver};
use drover_mover::send::{Sender, Settings};
use drover_mover::standby;
use drover_mover::{
    Key, Result, Volume, abilities, identify, measure, measure_device, prepare_process, unlock,
};

/// Makes one folder, or block device, equal to another over TLS. Prints events as JSON lines.
#[derive(Parser)]
#[command(name = "drover-mover", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Place {
    /// A folder
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A raw block device
    #[arg(long, value_name = "PATH")]
    device: Option<PathBuf>,
}

impl Place {
    fn volume(self) -> Volume {
        self.dir.map(Volume::Folder).or(self.device.map(Volume::Device)).expect("clap requires one")
    }
}

#[derive(Subcommand)]
enum Command {
    /// Print a new key, for both ends of one move
    Keygen,
    /// Let senders with the key make this target equal to their source, until one seals it.
    /// Whatever the source lacks is removed
    Receive {
        #[command(flatten)]
        target: Place,
        /// Address and port, where [::]:PORT means all addresses; or unix:PATH
        #[arg(long, value_name = "ADDR")]
        listen: String,
        #[arg(long)]
        key_file: PathBuf,
        /// Lock the target against other receivers, waiting up to 30 s for one to end
        #[arg(long)]
        exclusive: bool,
        /// Refuse a folder that holds anything but an empty lost+found
        #[arg(long, conflicts_with = "device")]
        require_empty: bool,
    },
    /// Make the receiver's target equal to this source, which is only read
    Send {
        #[command(flatten)]
        source: Place,
        /// The receiver's address and port, or unix:PATH
        #[arg(long, value_name = "ADDR")]
        to: String,
        #[arg(long)]
        key_file: PathBuf,
        /// Bytes a second on the wire, such as 64MiB; 0 means no limit
        #[arg(long, value_parser = parse_rate, default_value = "0")]
        limit: u64,
        /// Make a pass for each line on stdin
        #[arg(long)]
        follow: bool,
        /// Run as a daemon, and make the passes that `attach` asks for through this socket
        #[arg(long, value_name = "SOCKET", conflicts_with = "follow")]
        control: Option<PathBuf>,
        /// Let an empty source empty the target, rather than take it for an unmounted disk
        #[arg(long, conflicts_with = "device")]
        allow_empty: bool,
        /// Fail any pass at whose start the source folder is not a mount point
        #[arg(long, conflicts_with = "device")]
        mounted: bool,
        /// Read only those parts of large files that the disk has written since. It needs CAP_SYS_ADMIN
        #[arg(long)]
        track_writes: bool,
    },
    /// Relay requests from stdin to a sending daemon, and its events to stdout
    Attach {
        #[arg(long)]
        socket: PathBuf,
    },
    /// Print the size of a volume, the features that it uses, and the room on its file system
    Measure {
        #[command(flatten)]
        volume: Place,
        /// Leave out the features, for which every file is opened
        #[arg(long)]
        size_only: bool,
    },
    /// Print what tells a folder from a later one at the same path, without walking it
    Identify {
        #[arg(long)]
        dir: PathBuf,
    },
    /// Print the features that a folder can keep, by trying each. Nothing is left behind
    Abilities {
        #[arg(long)]
        dir: PathBuf,
    },
    /// Take the immutable and append-only flags off all that a folder holds, so that it can be deleted
    Unlock {
        #[arg(long)]
        dir: PathBuf,
    },
    /// Write a folder to stdout as a zstd-compressed pax tar, and events to stderr
    Pack {
        #[arg(long)]
        dir: PathBuf,
        /// Put both on stdout, in frames, and then stay until stdin is closed
        #[arg(long)]
        framed: bool,
        /// Leave out what matches, as in .gitignore
        #[arg(long, value_name = "PATTERN")]
        exclude: Vec<String>,
    },
    /// Keep up with a folder in passes, and deliver it as the last one found it. It talks with Drover on stdin and stdout
    Capture {
        #[arg(long)]
        dir: PathBuf,
        /// A folder for what has been read and is yet to be delivered
        #[arg(long, value_name = "DIR")]
        spool: PathBuf,
        #[arg(long)]
        form: Form,
        #[arg(long, value_name = "PATTERN")]
        exclude: Vec<String>,
        #[arg(long)]
        track_writes: bool,
    },
    /// Freeze pods at the first line on stdin, and thaw them at the second, or when the time is up
    Pause {
        /// Where the node's /sys/fs/cgroup is
        #[arg(long, value_name = "DIR")]
        cgroups: PathBuf,
        /// The socket of a `guard`, without which nothing is frozen
        #[arg(long, value_name = "SOCKET")]
        guard: PathBuf,
        #[arg(long)]
        milliseconds: u64,
        #[arg(value_name = "POD-UID", required = true)]
        pods: Vec<String>,
    },
    /// Thaw what a `pause` has frozen, if that dies or overstays its time
    Guard {
        #[arg(long)]
        socket: PathBuf,
    },
    /// Send one moment of these folders to a standby, again and again
    StandbySend {
        #[command(flatten)]
        end: standby::End,
        #[command(flatten)]
        pausing: standby::Pausing,
        #[arg(long)]
        track_writes: bool,
    },
    /// Keep these folders at the last whole round that a `standby-send` has committed
    StandbyReceive {
        #[command(flatten)]
        end: standby::End,
        /// A folder for the journal, outside the others
        #[arg(long, value_name = "DIR")]
        journal: PathBuf,
        /// For each --dir, an older copy on this machine to fill it from first
        #[arg(long, value_name = "DIR")]
        seed: Vec<PathBuf>,
    },
    /// Fill an empty folder from the archive on stdin, which must be as its receipt says
    Unpack {
        #[arg(long)]
        dir: PathBuf,
        /// A file outside the folder, by which a later run knows of this one
        #[arg(long, value_name = "FILE")]
        state: PathBuf,
        #[arg(long, required_unless_present = "framed", requires = "sha256")]
        bytes: Option<u64>,
        #[arg(long, requires = "bytes")]
        sha256: Option<String>,
        /// The archive comes in frames, each after its length, up to an empty one
        #[arg(long, conflicts_with = "bytes")]
        framed: bool,
        #[arg(long)]
        data_bytes: u64,
        #[arg(long)]
        files: u64,
    },
    /// Read what `unpack` wrote, past the page cache, and compare it with the archive's content
    ReadBack {
        #[arg(long)]
        dir: PathBuf,
        #[arg(long, value_name = "FILE")]
        state: PathBuf,
    },
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    prepare_process();
    // One thread's panic must not leave the others waiting for it, while heartbeats go on.
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        describe(panic);
        std::process::exit(101);
    }));
    match run(command) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            report(&Event::Error(error.into_failure(None)));
            ExitCode::FAILURE
        }
    }
}

/// Returns false after a failure that has already been reported.
fn run(command: Command) -> Result<bool> {
    match command {
        Command::Keygen => println!("{}", Key::generate()?),
        Command::Receive { target, listen, key_file, exclusive, require_empty } => {
            let receiver = Receiver::bind(
                &target.volume(),
                &listen,
                &Key::read(&key_file)?,
                Guards { exclusive, require_empty },
            )?;
            print(&Event::Listening { addr: receiver.address()? });
            receiver.serve(|error| print(&Event::Error(error.into_failure(None))));
        }
        Command::Send {
            source,
            to,
            key_file,
            limit,
            follow,
            control,
            allow_empty,
            mounted,
            track_writes,
        } => {
            let (source, key) = (source.volume(), Key::read(&key_file)?);
            let sender = Sender::new(Settings { source, to, key, limit, allow_empty, mounted, track_writes });
            let Some(socket) = control else {
                sender.check_source()?;
                return Ok(if follow { control::follow(sender) } else { control::once(sender) });
            };
            control::serve(sender, &socket)?;
        }
        Command::Attach { socket } => control::attach(&socket)?,
        Command::Measure { volume, size_only } => print(&Event::Measured(match volume.volume() {
            Volume::Folder(dir) => measure(&dir, size_only)?,
            Volume::Device(path) => measure_device(&path)?,
        })),
        Command::Identify { dir } => print(&Event::Measured(identify(&dir)?)),
        Command::Abilities { dir } => print(&Event::Abilities(abilities(&dir)?)),
        Command::Unlock { dir } => print(&Event::Unlocked { files: unlock(&dir)? }),
        Command::Pack { dir, framed, exclude } => {
            let output = Output::new(framed)?;
            let packed = archive::pack(&dir, &Excludes::new(&exclude)?, &output);
            let is_whole = packed.is_ok();
            output.tell(&packed.map_or_else(|error| Event::Error(error.into_failure(None)), Event::Packed));
            output.await_reader();
            return Ok(is_whole);
        }
        Command::Capture { dir, spool, form, exclude, track_writes } => {
            let excludes = Excludes::new(&exclude)?;
            return capture::serve(&capture::Settings { dir, spool, form, excludes, track_writes });
        }
        Command::Pause { cgroups, guard, milliseconds, pods } => {
            pause::pause(&cgroups, &pods, &guard, Duration::from_millis(milliseconds))?
        }
        Command::Guard { socket } => pause::guard(&socket)?,
        Command::StandbySend { end, pausing, track_writes } => standby::send(end, pausing, track_writes)?,
        Command::StandbyReceive { end, journal, seed } => standby::receive(end, &journal, &seed)?,
        Command::Unpack { dir, state, bytes, sha256, data_bytes, files, framed: _ } => {
            let expected = Expected { file: bytes.zip(sha256), data_bytes, files };
            print(&Event::Unpacked(archive::unpack(&dir, &state, std::io::stdin(), &expected, print)?));
        }
        Command::ReadBack { dir, state } => print(&Event::Unpacked(archive::read_back(&dir, &state, print)?)),
    }
    Ok(true)
}

fn parse_rate(text: &str) -> Result<u64, String> {
    let advice = "give bytes a second, such as 500000, 10MB or 64MiB";
    let size = text.trim().trim_end_matches("/s").trim_end_matches("ps");
    let unit = size.trim_start_matches(|c: char| !c.is_alphabetic());
    if unit.to_ascii_lowercase().contains("bit") {
        return Err(format!("that is in bits; {advice}"));
    }
    if unit.ends_with('b') && !matches!(unit, "kib" | "mib" | "gib") {
        return Err(format!("{unit} is ambiguous, since it could mean bits or bytes; {advice}"));
    }
    let ByteSize(rate) = size.parse().map_err(|_| advice)?;
    // A fraction of a byte must not come to mean no limit.
    Ok(rate.max(size.contains(|c| matches!(c, '1'..='9')).into()))
}
