import packed from 'kubedoh:openapi';
import { Buffer } from 'node:buffer';
import { gunzipSync } from 'node:zlib';
import type { App } from './endpoint.ts';

export function addOpenApiRoute(app: App): void {
  app.get('/openapi.json', (c) =>
    c.body(gunzipSync(Buffer.from(packed, 'base64')), 200, { 'content-type': 'application/json' }),
  );
}
