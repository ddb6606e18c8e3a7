import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import type { NewToken } from '../../api/admin.ts';
import { messageOf } from '../../base/errors.ts';
import {
  ASKING_CLIENTS,
  CLIENTS,
  type Client,
  type ClientSetup,
  clientSetup,
  TOKEN_PLACEHOLDER,
  TOKENLESS_CLIENTS,
} from '../../client-setups/index.ts';
import type { TokenRole } from '../../client-setups/setup.ts';
import { exampleName, forwarderIn } from '../../client-setups/setup.ts';
import { go, href, type Route, replaceAddress } from '../address-bar.ts';
import { BASE_URL, call, callWith, Refusal } from '../api.ts';
import { ClusterField, Form, SelectField, TextField } from '../parts/fields.tsx';
import { Page, Section } from '../parts/layout.tsx';
import { Failure } from '../parts/loaded.tsx';
import { useClientInfo } from '../session.ts';
import { useTyped } from '../use-input.ts';
import { useLoad } from '../use-load.ts';

/** This is room for any token, and for a URL that curl is to fetch. */
const MAX_FIELD_LENGTH = 2000;

function Copyable({ text, action = 'Copy' }: { text: string; action?: string }): VNode {
  const block = useRef<HTMLPreElement>(null);
  const [label, setLabel] = useState(action);
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setLabel('Copied');
    } catch {
      // Browsers withhold the clipboard from plain HTTP.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setLabel('Selected: copy it with the keyboard');
    }
  }
  return (
    <>
      <pre ref={block} class="set-up">
        {text}
      </pre>
      <button type="button" aria-live="polite" onClick={copy}>
        {label}
      </button>
    </>
  );
}

/** The Worker's word on a token that was typed. It has a role, or else a fault. */
interface TokenCheck {
  role?: TokenRole;
  home?: string | null;
  namespaces?: string[] | undefined;
  fault?: string;
}

/** The token goes in a header, because it may be one that no URL should hold. */
async function checkToken(token: string): Promise<TokenCheck> {
  if (token === '') return {};
  if (!/^[ -~]+$/.test(token)) return { fault: 'A token has only ASCII characters, so copy it again.' };
  try {
    const { role, home, namespaces } = await callWith(token)('clientInfo');
    return { role, home, namespaces };
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return { fault: `This will not work: ${error.message}.` };
    if (error instanceof Refusal && error.status === 403) return { role: 'push or metrics' };
    throw error;
  }
}

function MakeToken({ client, onMade }: { client: Client; onMade: (made: NewToken) => void }): VNode {
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState<string>();
  async function make(): Promise<void> {
    setBusy(true);
    await call('createToken', { role: 'query', name: `console ${client}` }).then(onMade, (error) =>
      setFailure(`No token was made: ${messageOf(error)}.`),
    );
    setBusy(false);
  }
  return (
    <>
      <button type="button" class="quiet" disabled={isBusy} onClick={make}>
        Make a query token
      </button>
      {failure && <Failure>{failure}</Failure>}
    </>
  );
}

function SetUp({ setup }: { setup: ClientSetup }): VNode {
  const { text, preparation, obstacles, warnings } = setup;
  return (
    <>
      {obstacles.map((obstacle) => (
        <p class="notice warn" role="alert">
          {obstacle}
        </p>
      ))}
      {preparation && (
        <>
          <p>The server's certificate is self-signed. Save it first, on the client's machine:</p>
          <Copyable key={preparation} text={preparation} action="Copy this step" />
        </>
      )}
      <Copyable key={text} text={text} />
      <ul class="note">
        {warnings.map((warning) => (
          <li>{warning}</li>
        ))}
      </ul>
    </>
  );
}

export function ClientsPage({ parameters }: Pick<Route, 'parameters'>): VNode {
  const info = useClientInfo();
  const client = CLIENTS.find((each) => each === parameters.client) ?? 'dig';
  const { cluster = '' } = parameters;
  const address = (changed: object): string => href('/clients', { ...parameters, ...changed });
  const [name, setName] = useTyped(parameters.name ?? '', (text) => replaceAddress(address({ name: text })));

  const [forwarder, setForwarder] = useTyped(parameters.forwarder ?? '', (text) =>
    replaceAddress(address({ forwarder: text })),
  );
  // The token is never part of the page's address, and enters the set-up only once the Worker has vouched for it.
  const [typedToken, setToken] = useState('');
  const [made, setMade] = useState<NewToken>();
  const needsToken = !TOKENLESS_CLIENTS.includes(client);
  const token = needsToken ? typedToken.trim() : '';
  const { data: check, error } = useLoad([token], () => checkToken(token));
  const tokenStandIn = info.anonymousQueries ? undefined : TOKEN_PLACEHOLDER;

  const request = {
    info: { ...info, home: cluster || check?.home || null },
    workerUrl: BASE_URL,
    cluster,
    token: check?.role ? token : tokenStandIn,
    tokenRole: check?.role,
    tokenNamespaces: check?.namespaces,
    forwarder: needsToken ? undefined : forwarderIn(forwarder.trim()),
  };
  // An Apple profile gets new ids each time that it is written, and must not change while it is being copied.
  const setup = useMemo(
    () => clientSetup(client, { ...request, name: name.trim() }),
    [client, name, JSON.stringify(request)],
  );
  const keepMade = (newToken: NewToken): void => {
    setMade(newToken);
    setToken(newToken.token);
  };

  return (
    <Page title="Client set-ups">
      <Section>
        <Form>
          <SelectField label="Client" options={CLIENTS} value={client} onChange={(to) => go(address({ client: to }))} />
          <ClusterField label="Its home" none="None" value={cluster} onChange={(id) => go(address({ cluster: id }))} />
          {ASKING_CLIENTS.includes(client) && (
            <TextField
              label={client === 'curl' ? 'Name or URL to fetch' : 'Name to ask for'}
              placeholder={exampleName(request)}
              maxLength={MAX_FIELD_LENGTH}
              value={name}
              onChange={setName}
            />
          )}
          {!needsToken && (
            <TextField
              label="The proxy's address"
              placeholder="10.96.0.53"
              maxLength={MAX_FIELD_LENGTH}
              value={forwarder}
              onChange={setForwarder}
            />
          )}
          {needsToken && (
            <TextField
              label="Query token"
              placeholder="It is not saved"
              maxLength={MAX_FIELD_LENGTH}
              value={typedToken}
              onChange={setToken}
            />
          )}
          {needsToken && info.role === 'admin' && !token && <MakeToken client={client} onMade={keepMade} />}
        </Form>
        {made?.token === token && (
          <p class="note" role="status">
            This token is shown only now. To revoke it: <code>{`kubedoh tokens revoke ${made.id}`}</code>
          </p>
        )}
        {!needsToken && forwarder.trim() && !request.forwarder && (
          <Failure>The proxy's address must be an IP address, with or without :PORT.</Failure>
        )}
        {check?.fault && <Failure>{check.fault}</Failure>}
        {token && !check && error && <Failure>{`The token could not be checked, because ${error}.`}</Failure>}
        {token && !check && !error ? <p role="status">Checking the token…</p> : <SetUp setup={setup} />}
      </Section>
    </Page>
  );
}
