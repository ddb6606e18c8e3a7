import { type ComponentChildren, render, type VNode } from 'preact';
import { useErrorBoundary } from 'preact/hooks';
import { messageOf } from '../base/errors.ts';
import { currentRoute, href, type Route } from './address-bar.ts';
import { call } from './api.ts';
import { MENU, pageAt } from './pages/index.tsx';
import { Failure, Loaded } from './parts/loaded.tsx';
import { ClientInfoContext, closeSession, currentSession, SESSION_CHANGED } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { useLoad, useRedrawOn } from './use-load.ts';
import { usePlace } from './use-place.ts';

function Header({ children }: { children?: ComponentChildren }): VNode {
  return (
    <header>
      <a class="brand" href={href('/')}>
        <img src="console/icon.svg" alt="" />
        kubedoh
      </a>
      {children}
    </header>
  );
}

/** A tab that stays open through an upgrade may be sent data that it cannot draw, and must not freeze on the last. */
function CurrentPage({ route }: { route: Route }): VNode {
  const [error] = useErrorBoundary();
  if (error) return <Failure>{`Could not draw this page: ${messageOf(error)}. Reload it.`}</Failure>;
  return pageAt(route);
}

function SignedIn(): VNode {
  useRedrawOn('hashchange');
  const route = currentRoute();
  const path = `${route.page}/${route.subject}`;
  const load = useLoad([], () => call('clientInfo'));
  const { data: info, error } = load;

  const main = usePlace(path);

  return (
    <>
      <Header>
        <nav aria-label="Pages">
          {MENU.map(({ page, title }) => (
            <a href={href(`/${page}`)} aria-current={page === route.page ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <div class="account">
          {info && <span class="note">{`Role: ${info.role}`}</span>}
          <button type="button" class="quiet" onClick={() => closeSession()}>
            Sign out
          </button>
        </div>
      </Header>
      <main ref={main} tabIndex={-1}>
        {info?.namespaces && (
          <p class="notice plain">{`This token sees only these namespaces: ${info.namespaces.join(', ')}.`}</p>
        )}
        {info && error && <Failure>{`The menus of clusters may be out of date: ${error}.`}</Failure>}
        {info ? (
          <ClientInfoContext.Provider key={path} value={info}>
            <CurrentPage route={route} />
          </ClientInfoContext.Provider>
        ) : (
          <Loaded load={load} what="the console">
            {() => null}
          </Loaded>
        )}
      </main>
    </>
  );
}

function Console(): VNode {
  useRedrawOn(SESSION_CHANGED);
  const { token, endedBecause } = currentSession();
  if (token !== null) return <SignedIn />;
  return (
    <>
      <Header />
      <main>
        <SignIn endedBecause={endedBecause} />
      </main>
    </>
  );
}

document.body.replaceChildren();
render(<Console />, document.body);
