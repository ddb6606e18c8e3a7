/** The console's files, each gzipped and in base64. Made from `src/console` by `scripts/build.js`. */
declare module 'kubedoh:console' {
  const assets: { path: string; type: string; packed: string }[];
  export default assets;
}

/** The OpenAPI document, gzipped and in base64. Made from `api/openapi.ts` by `scripts/build.js`. */
declare module 'kubedoh:openapi' {
  const packed: string;
  export default packed;
}
