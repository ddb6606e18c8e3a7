import packageJson from '../../package.json' with { type: 'json' };

export const VERSION: string = packageJson.version;

/** Cloudflare's Browser Integrity Check challenges a request that has no User-Agent. */
export const USER_AGENT = `kubedoh/${VERSION}`;
