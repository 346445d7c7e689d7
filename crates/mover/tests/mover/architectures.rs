//! What 32 bits could cut short, and what two architectures must agree on.
//! Under `make test-mover-architectures` one end is emulated and the other is this machine's.

use std::process::Command;

use crate::faithful::EVERYTHING;
use crate::support::*;

const WIDE: &str =
    "echo low >wide; echo high | dd of=wide bs=1G seek=5; echo end | dd of=wide bs=1G seek=4100
    touch -d '2100-01-01 00:00:00.5' wide; chown 4000000000:4000000001 wide; mknod far b 4000 500000";

fn native(command: &Command) -> Command {
    let mut native = Command::new(MOVER);
    native.args(command.get_args().skip_while(|word| *word != "send" && *word != "receive"));
    native
}

#[test]
fn a_native_mover_takes_either_end_and_takes_over() {
    for (native_receiver, local) in [(false, false), (true, false), (false, true), (true, true)] {
        let pair = Pair::with(EVERYTHING);
        pair.change(WIDE);
        let listen = if local {
            format!("unix:{}/socket", pair.scratch.path().display())
        } else {
            "127.0.0.1:0".into()
        };
        let start = |mut command, is_native| {
            if is_native {
                command = native(&command);
            }
            Process::start(&mut command)
        };
        let mut receiver = start(pair.receive(&[], &listen), native_receiver);
        let address = receiver.listening();
        let follow = |is_native| {
            let mut command = pair.send(&[], &address);
            command.arg("--follow");
            start(command, is_native)
        };
        let mut first = follow(!native_receiver);
        rest();
        assert_eq!(first.ask(r#"{"read_back":true}"#).unwrap().mended, 0);
        pair.assert_equal();
        first.hand_over();
        pair.change("echo HIGH | dd of=wide bs=1G seek=5 conv=notrunc");
        let mut second = follow(native_receiver);
        let next = pair.pass(&mut second);
        assert!(next.bytes_changed == 4096 && next.bytes_read < MIB as u64, "{next:?}");
        second.hand_over();
        assert!(first.ask(r#"{"seal":true}"#).unwrap().sealed);
    }
}
