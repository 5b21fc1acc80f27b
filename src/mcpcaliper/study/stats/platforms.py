"""Hosting platforms, as far as a host's name gives them away."""

from urllib.parse import urlsplit

OTHER = "other hosts"

_DOMAINS = {
    "Alpic": "alpic.live",
    "Apify": "apify.actor apify.com",
    "AWS": "amazonaws.com awsapprunner.com on.aws cloudfront.net elasticbeanstalk.com amplifyapp.com",
    "Azure": "azurewebsites.net azurecontainerapps.io azure-api.net cloudapp.azure.com",
    "Cloudflare": "workers.dev pages.dev",
    "Deno Deploy": "deno.dev deno.net",
    "DigitalOcean": "ondigitalocean.app",
    "FastMCP Cloud": "fastmcp.app",
    "Fly.io": "fly.dev",
    "Google Cloud": "run.app appspot.com cloudfunctions.net web.app firebaseapp.com",
    "Heroku": "herokuapp.com",
    "Hugging Face": "hf.space",
    "Koyeb": "koyeb.app",
    "Modal": "modal.run",
    "Netlify": "netlify.app",
    "Railway": "railway.app",
    "Render": "onrender.com",
    "Replit": "replit.app replit.dev repl.co",
    "Smithery": "smithery.ai run.tools",
    "Supabase": "supabase.co",
    "tunnels": "trycloudflare.com ngrok.io ngrok.app ngrok.dev ngrok-free.app ngrok-free.dev loca.lt ts.net",
    "Vercel": "vercel.app",
}
_PLATFORMS = {domain: platform for platform, domains in _DOMAINS.items() for domain in domains.split()}


def platform_of(url: str) -> str:
    try:
        labels = (urlsplit(url).hostname or "").rstrip(".").split(".")
    except ValueError:
        return OTHER
    return _PLATFORMS.get(".".join(labels[-2:])) or _PLATFORMS.get(".".join(labels[-3:]), OTHER)
