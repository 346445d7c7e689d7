import { execFile } from "node:child_process";

export function required(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Error(`${variable} is not set: run the tests through scripts/in-lab`);
  return value;
}

export function run(program: string, args: string[], input?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 64 << 20 }, (error, stdout) => {
      if (error) reject(new Error(error.message));
      else resolve(stdout.trim());
    });
    child.stdin?.end(input);
  });
}

export const lab = (...args: string[]) => run(required("DROVER_LAB"), args);

export const kubectl = (...args: string[]) => lab("kubectl", ...args);

export async function apply(...items: object[]): Promise<void> {
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await run(required("DROVER_LAB"), ["kubectl", "apply", "-f", "-"], list);
}

/** One field of one object, as JSONPath. */
export const field = (path: string, ...object: string[]) =>
  kubectl("get", ...object, "-o", `jsonpath={${path}}`);
