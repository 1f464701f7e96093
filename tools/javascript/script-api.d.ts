// What hook-runner's sandbox gives a script, as far as the scripts that come with Floorline use it.

interface ErpContext {
  id: string;
  kind: string;
  unitId: string | null;
  request: { quantity: number; container: string; reason: string };
  details: { workcenter: string };
}

interface ScriptResponse {
  status: number;
  statusText: string;
  ok: boolean;
  headers: Record<string, string | undefined>;
  body: string;
  json(): ReturnType<typeof JSON.parse>;
}

interface ScriptRequestOptions {
  headers?: Record<string, string>;
  readOnly?: boolean;
}

declare const http: {
  get(url: string | URL, options?: ScriptRequestOptions): ScriptResponse;
  post(url: string | URL, body: unknown, options?: ScriptRequestOptions): ScriptResponse;
};

declare const secrets: { get(name: string): string };
