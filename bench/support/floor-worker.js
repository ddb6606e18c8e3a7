// What workerd charges for the calls that any DoH server with tokens must make, with no DNS work between them.
const reply = new Uint8Array(80);
const headers = new Headers({
  'content-type': 'application/dns-message',
  'cache-control': 'private, max-age=30',
  'access-control-allow-origin': '*',
});

export default {
  fetch(request) {
    const isRead = request.url && request.method && request.headers.get('authorization') && Date.now();
    return new Response(isRead ? reply : null, { headers });
  },
};
