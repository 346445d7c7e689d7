import { expect } from "@playwright/test";
import { apply, field, kubectl } from "./lab";

interface Options {
  /** Random data that the volume starts with. */
  mebibytes?: number;
  /** A node on which the program exits at once. */
  crashesOn?: string;
  namespace?: string;
  /** More fields of its pod's spec. */
  pod?: object;
  /** More mounts, of volumes in `pod`. */
  mounts?: object[];
}

/** A StatefulSet on worker-1 that appends numbered lines to its volume, and prints each once it is written. */
export class Writer {
  readonly namespace: string;
  private readonly pod: string[];

  constructor(
    readonly name: string,
    private options: Options = {},
  ) {
    this.namespace = options.namespace ?? "default";
    this.pod = ["-n", this.namespace, `pod/${name}-0`];
  }

  async start(): Promise<void> {
    const script = `
      trap exit TERM
      if [ "$NODE" = "${this.options.crashesOn ?? ""}" ]; then exit 1; fi
      [ -e /data/lines ] || dd if=/dev/urandom of=/data/bulk bs=1M count=${this.options.mebibytes ?? 1} 2>/dev/null
      touch /data/lines
      n=$(wc -l < /data/lines)
      while :; do n=$((n + 1)); echo "$n $NODE" >> /data/lines; echo "$n $NODE"; sleep 0.2; done`;
    const labels = { app: this.name };
    const container = {
      name: "writer",
      image: "busybox:1.37",
      command: ["sh", "-c", script],
      env: [{ name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }],
      volumeMounts: [{ name: "data", mountPath: "/data" }, ...(this.options.mounts ?? [])],
      readinessProbe: { exec: { command: ["test", "-e", "/data/lines"] }, periodSeconds: 1 },
    };
    const claim = {
      metadata: { name: "data", annotations: { "volume.kubernetes.io/selected-node": "worker-1" } },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };
    await apply({
      apiVersion: "apps/v1",
      kind: "StatefulSet",
      metadata: { name: this.name, namespace: this.namespace },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [container], ...this.options.pod } },
        volumeClaimTemplates: [claim],
      },
    });
    await kubectl("-n", this.namespace, "rollout", "status", `statefulset/${this.name}`, "--timeout=60s");
  }

  uid = () => field(".metadata.uid", ...this.pod);

  /** The lines that the running pod has acknowledged. */
  witnessed = async () => (await kubectl("logs", ...this.pod)).split("\n");

  /** It runs on that node, and its volume holds these lines. */
  async expectOn(node: string, witnessed: string[] = []): Promise<void> {
    expect(await field(".spec.nodeName", ...this.pod)).toBe(node);
    const stored = await kubectl("exec", ...this.pod, "--", "cat", "/data/lines");
    expect(stored.split("\n")).toEqual(expect.arrayContaining(witnessed));
  }

  async remove(): Promise<void> {
    const objects = [`statefulset/${this.name}`, `pvc/data-${this.name}-0`];
    await kubectl("-n", this.namespace, "delete", ...objects, "--wait=false", "--ignore-not-found");
  }
}
