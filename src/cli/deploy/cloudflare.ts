// Asks Cloudflare's API what wrangler does not tell, and attaches a custom domain with no more force than was agreed to.

import { Failure } from '../../base/errors.ts';
import { bodyOf, send } from '../../node/http.ts';
import { requireConsent, type YesOption } from '../losses.ts';

const PEER = "Cloudflare's API";
const SILENCE_MS = 30_000;
const MAX_REPLY_BYTES = 8 * 1024 * 1024;

/** What wrangler is logged in with. */
export interface Login {
  account: string;
  headers: Record<string, string>;
}

interface Envelope<Result> {
  success: boolean;
  errors?: { message: string }[];
  result: Result;
}

interface Changeset {
  updated: { id: string; modified: boolean }[];
  conflicting: unknown[];
}

/** What a Worker that exists is like. */
export interface Deployed {
  isKubedoh: boolean;
  hasWorkersDev: boolean;
  /** An earlier deploy was given this domain. It may have failed to attach it. */
  domain: string | undefined;
}

/** One Worker, as Cloudflare's API has it. */
export class CloudflareWorker {
  readonly #login: Login;
  readonly #name: string;

  constructor(login: Login, name: string) {
    this.#login = login;
    this.#name = name;
  }

  async describe(): Promise<Deployed> {
    type Settings = { bindings?: { name: string; text?: string }[] };
    const { bindings = [] } = await this.#call<Settings>('GET', `scripts/${this.#name}/settings`);
    const { subdomain } = await this.#call<{ subdomain: { enabled?: boolean } }>('GET', `workers/${this.#name}`);
    const binding = (name: string) => bindings.find((each) => each.name === name);
    return {
      isKubedoh: Boolean(binding('REGISTRY') && binding('SNAPSHOTS')),
      hasWorkersDev: subdomain.enabled === true,
      domain: binding('KUBEDOH_DOMAIN')?.text,
    };
  }

  /** Wrangler would do this too, but with no terminal it takes over whatever has the domain. */
  async attachDomain(hostname: string, consent: YesOption): Promise<void> {
    const origins = [{ hostname }];
    const path = `scripts/${this.#name}/domains`;
    const { updated, conflicting } = await this.#call<Changeset>(
      'POST',
      `${path}/changeset?replace_state=true`,
      origins,
    );
    const moved = updated.filter(({ modified }) => modified);
    const records = await Promise.all(
      moved.map(({ id }) => this.#call<{ service: string }>('GET', `domains/records/${id}`)),
    );
    const otherWorkers = records.map(({ service }) => service).filter((service) => service !== this.#name);
    const losses = [
      ...(conflicting.length > 0 ? [`${hostname} has a DNS record, which would be replaced`] : []),
      ...otherWorkers.map((worker) => `${hostname} leads to the Worker ${worker}, which would lose it`),
    ];
    await requireConsent(consent, losses, `the Worker is deployed, but ${hostname} is left as it was`);
    await this.#call('PUT', `${path}/records`, {
      override_scope: true,
      override_existing_origin: moved.length > 0,
      override_existing_dns_record: conflicting.length > 0,
      origins,
    });
  }

  async #call<Result>(method: string, path: string, body?: object): Promise<Result> {
    const base = process.env.CLOUDFLARE_API_BASE_URL || 'https://api.cloudflare.com/client/v4';
    const url = new URL(`${base}/accounts/${this.#login.account}/workers/${path}`);
    const headers = { ...this.#login.headers, 'content-type': 'application/json' };
    const response = await send(PEER, url, { method, headers, timeout: SILENCE_MS }, body && JSON.stringify(body));
    const text = String(await bodyOf(PEER, response, MAX_REPLY_BYTES));
    const isJson = response.headers['content-type']?.includes('json');
    const reply: Envelope<Result> | undefined = isJson ? JSON.parse(text) : undefined;
    if (reply?.success) return reply.result;
    const cause = reply?.errors?.map(({ message }) => message).join('; ') || `HTTP ${response.statusCode}`;
    throw new Failure(`${PEER} refused ${method} ${path}: ${cause}. Put that right, and run the same command again`);
  }
}
