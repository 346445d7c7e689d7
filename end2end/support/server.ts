import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { required } from "./lab";

/** A running `drover serve`. */
export class Server {
  url = "";
  private process?: ChildProcess;
  private lines?: AsyncIterator<string>;

  constructor(private flags: string[] = []) {}

  /** Starts it, on its earlier port if it had one, and returns the sign-in link that it prints. */
  async start(): Promise<string> {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const child = spawn(required("DROVER"), ["serve", "--listen", listen, ...this.flags], {
      stdio: ["ignore", "pipe", "inherit"],
      env: { RUST_LOG: "off,drover=warn", ...process.env },
    });
    this.process = child;
    this.lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const link = await this.nextLink();
    this.url = new URL(link).origin;
    return link;
  }

  async nextLink(): Promise<string> {
    for (;;) {
      const line = await this.lines?.next();
      if (!line || line.done) throw new Error("drover serve ended before it printed a link");
      const link = /https?:\S+/.exec(line.value);
      if (link) return link[0];
    }
  }

  /** Returns its exit code. */
  async stop(): Promise<number | null> {
    const child = this.process;
    if (child && child.exitCode === null && child.kill("SIGTERM")) await once(child, "exit");
    return child?.exitCode ?? null;
  }
}
