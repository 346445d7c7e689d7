import type { APIRequestContext } from "@playwright/test";

interface Document {
  paths: Record<string, Record<string, { requestBody?: unknown }>>;
}

export interface Route {
  method: string;
  path: string;
}

/** Every route in the OpenAPI document, with these names in its path. */
export async function routes(
  client: APIRequestContext,
  names: Record<string, string> = {},
): Promise<Route[]> {
  const { paths } = (await (await client.get("/api/v1/openapi.json")).json()) as Document;
  return Object.entries(paths).flatMap(([template, methods]) => {
    const path = template.replaceAll(/{(\w+)}/g, (_, name: string) => names[name] ?? "absent");
    return Object.keys(methods).map((method) => ({ method: method.toUpperCase(), path }));
  });
}

/** Reads a stream of server-sent events as text. */
export async function stream(url: string, headers: Record<string, string>) {
  const { body } = await fetch(url, { headers });
  if (!body) throw new Error(`${url} has no body`);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  return {
    /** What arrives from now until it matches, or until the stream ends. */
    async until(pattern: RegExp): Promise<string> {
      let text = "";
      while (!pattern.test(text)) {
        const { done, value } = await reader.read();
        if (done) break;
        text += value;
      }
      return text;
    },
    close: () => reader.cancel(),
  };
}
