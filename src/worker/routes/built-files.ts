import assets from 'kubedoh:console';
import openApi from 'kubedoh:openapi';
import { Buffer } from 'node:buffer';
import { gunzipSync } from 'node:zlib';
import type { Hono } from 'hono';
import type { AppEnv } from './caller.ts';

const unpacked = (packed: string) => gunzipSync(Buffer.from(packed, 'base64'));

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

/** Serves the files that the build has packed into the Worker: the OpenAPI document, and the console. */
export function addBuiltFiles(app: Hono<AppEnv>): void {
  app.get('/openapi.json', (c) => c.body(unpacked(openApi), 200, { 'content-type': 'application/json' }));
  for (const { path, type, packed } of assets) {
    app.get(path, (c) =>
      c.body(unpacked(packed), 200, {
        'content-type': `${type}; charset=utf-8`,
        'content-security-policy': POLICY,
        'referrer-policy': 'no-referrer',
      }),
    );
  }
}
